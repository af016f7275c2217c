"""A secret is in nothing that the console stores or prints, and masking changes no result."""

import pytest

from tests.support.marks import pretended
from tests.support.project import CHECK, FIX, MENDED, called, unconfirmed, write


def files_with(project, text):
    folders = [project.home, project.root / "work dir"]
    paths = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    return [path for path in paths if text.encode() in path.read_bytes()]


def test_common_names_and_urls_in_variables(project):
    write(project.root, {"envrc": "export INDEX=https://u:s3cr3t-three@example.invalid/simple"})
    host = 'env.PGPASSWORD = "s3cr3t-one"\nenv.APIKEY = "s3cr3t-two"\n'
    body = '[[item]]\ncommand = "echo Error: $PGPASSWORD $APIKEY $INDEX; false"\nruns = 1'
    done = project.with_bug().run(body, host=host + f'activate = "source {project.root}/envrc"')
    assert (
        "***PGPASSWORD*** ***APIKEY*** https://u:***URL_PASSWORD_EXAMPLE_INVALID***@" in done.stderr
    )
    assert files_with(project, "s3cr3t") == [] and "s3cr3t" not in done.markdown


def test_a_token_in_the_repositorys_url(project):
    project.with_bug().git("config", "uploadpack.allowFilter", "true")
    url = "https://ghp_s3cr3t0123456789@example.invalid/p.git"
    write(project.root, {"user/.gitconfig": f'[url "file://{project.repo}"]\ninsteadOf = {url}\n'})
    del project.env["GIT_CONFIG_GLOBAL"]
    project.env["HOME"] = str(project.root / "user")
    assert project.run(FIX + called(), top=f'repo = "{url}"').verdict == ("FIXED", None)
    exported = project.console("export", "last", "-o", "run.zip")
    assert (
        exported.stderr == "Wrote run.zip\n"
        and project.console("export", "run.zip").returncode == 0
    )
    assert files_with(project, "s3cr3t") == []
    failed = project.console("plan", project.recipe(FIX + called(), top=f'repo = "{url}-absent"'))
    assert failed.returncode == 2 and "s3cr3t" not in failed.stderr


@pytest.mark.parametrize("command", ["run recipe.toml", "hosts --recipe recipe.toml", "clean"])
def test_what_a_failing_activate_prints(project, command):
    write(project.root, {"envrc": "export B_TOKEN=s3cr3t-two; echo it is $B_TOKEN"})
    host = 'env.A_TOKEN = "s3cr3t-one"\n'
    host += f'activate = "set -x; source {project.root}/envrc; test -z $A_TOKEN"'
    project.with_bug().recipe(host=host)
    project.save_host("box", host)
    done = project.console(*command.split())
    said = done.stdout + done.stderr
    assert done.returncode == 3 and "activate failed" in said and "s3cr3t" not in said


@pretended
def test_code_in_notes_is_no_secret(project):
    project.with_bug(fix={"shapes.py": MENDED + "NAMES = sorted([], key=str.lower)\n"})
    assert "lacked key=str.lower" in project.run(top='notes = "It lacked key=str.lower"').markdown
    assert "key=str.lower" in project.console("export", "last", "--format", "patch").stdout


@pytest.mark.parametrize("known_to", ["recipe", "host"])
def test_a_password_that_is_a_word_of_the_project(project, known_to):
    """The patch loosens the test, which must not pass for a fix because its path is masked."""
    test = "postgres/tests/test_postgres.py"
    project.with_bug({test: CHECK.replace("test_area", "test_postgres")})
    project.branch("fix", {"shapes.py": MENDED + "# for postgres\n"})
    project.branch("loose", {test: "def test_postgres(): pass\n", "memo.py": "# tidy\n"})
    project.repo = project.repo.rename(project.root / "postgres-client")
    host = f'workdir = "{project.root}/postgres-work"\n'
    if known_to == "recipe":
        host += 'env.POSTGRES_PASSWORD = "postgres"'
    else:
        project.env["POSTGRES_PASSWORD"] = "postgres"
    body = FIX + '[[patch]]\nbranch = "loose"\n' + unconfirmed(test)
    done = project.run(body, host=host, top='repo = "postgres-client"')
    assert [entry["outcome"] for entry in done.json["items"]] == ["FIXED", "TEST_CHANGED"]
    assert done.test["id"] == f"{test}::test_postgres"
    assert "# for postgres" in project.console("export", "last", "--format", "patch").stdout
    assert "postgres-work" in project.console("clean").stdout


def test_a_mask_is_never_run(project):
    project.save_host("local")
    check = "[[check]]\ncommand = 'test ${#A_TOKEN} = 10'\nenv.A_TOKEN = '0123456789'"
    project.with_bug().run(FIX + check)
    project.console("export", "last", "-o", "run.zip")
    refused = project.console("rerun", "run.zip", "--yes")
    assert refused.returncode == 2 and "Export A_TOKEN" in refused.stderr
    project.env["A_TOKEN"] = "9876543210"
    assert project.console("rerun", "run.zip", "--yes").returncode == 0


def test_each_url_in_a_bundle_gets_its_own_password(project):
    project.save_host("local", 'env.PROXY = "http://me:of-the-reader@proxy"')
    check = "[[check]]\ncommand = 'echo $A $B > $MEMO/urls'\n"
    project.with_bug().run(
        FIX + check + "env = { A = 'pg://u:pw@db/x', B = 'https://v:s3cr3t-one@idx' }"
    )
    project.console("export", "last", "-o", "run.zip")
    asked = "Export URL_LOGIN_DB=USER:PASSWORD, URL_PASSWORD_IDX,"
    assert asked in project.console("rerun", "run.zip", "--yes").stderr
    project.env |= {"URL_LOGIN_DB": "w:short", "URL_PASSWORD_IDX": "s3cr3t-two"}
    assert project.console("rerun", "run.zip", "--yes").returncode == 0
    assert (project.memo / "urls").read_text() == "pg://w:short@db/x https://v:s3cr3t-two@idx\n"
