"""Variants: from their tables to the summary, and all that reads a run afterwards."""

import json
import tomllib

import pytest

from console.errors import ConsoleError
from console.model.job import Lane
from console.model.vocabulary import Colour
from console.recipe.load import load_recipe
from console.recipe.model import Options
from console.run.planning.batch import plan_batch
from console.run.planning.plan import make_plan
from console.run.store.index.listing import list_runs
from console.run.store.index.proofs import proofs_of
from tests.support.marks import inline, pretended
from tests.support.project import AREA, FIX, called, item, over, write

# Only with MODE=new does the bug show.
SOURCE = """
import os

def area(w, h):
    if os.environ["MODE"] == "new":
        return {new}
    # The two cases lie apart, so that each is a hunk.
    #
    #
    #
    #
    #
    #
    return {old}
"""
ODD_NAME = "../new | <b>[/] @you\x1b[2J"


def variant(name, keys=""):
    return f"[[variant]]\nname = {json.dumps(name)}\n{keys}\n"


def both(new="new"):
    return variant("old", 'env.MODE = "old"') + variant(new, 'env.MODE = "new"')


def shapes(new, old):
    return {"shapes.py": SOURCE.format(new=new, old=old)}


def with_bug_in_new(project, old_after="w * h"):
    return project.with_bug(shapes("w + h", "w * h"), fix=shapes("w * h", old_after))


def check(command):
    return f"[[check]]\nname = 'lint'\ncommand = '''{command}'''\n"


def outcomes(done):
    return {i["variant"]: i["reason"] or i["outcome"] for i in done.json["items"]}


def printed(project, *words):
    return json.loads(project.console(*words, "--json").stdout)


def proofs():
    [change] = list_runs().runs[0].patches.values()
    return {proof.lane.variant: proof.colour for proof in proofs_of([change])[change]}


# Settings


def test_a_variant_adds_to_each_host_and_flags_are_stronger(project):
    run = '[run]\npackages = ["a==1", "b"]\nargs = "-x"\nenv = {A = "run", B = "run", C = "run"}\n'
    own = 'packages = "a==2\\nc==2"\npython = "env/python"\nargs = "-q"\nenv = {B = "2", C = "2"}'
    body = run + item() + variant("plain") + variant("two", own)
    options = Options(env={"C": "flag"}, packages=["c==3"], args=["-s"])
    plan = make_plan(
        load_recipe(project.with_bug().recipe(body, hosts=dict.fromkeys("xy", "")), options)
    )
    lanes = [Lane(host, name) for host in "xy" for name in ("plain", "two")]
    assert [job.host.lane for job in plan.jobs] == lanes
    plain, two = (job.host for job in plan.jobs[:2])
    assert plain.environment.packages == ["a==1", "b", "c==3"]
    assert sorted(two.environment.packages) == ["a==2", "b", "c==3"]
    assert (two.args, two.environment.python) == (["-x", "-q", "-s"], f"{project.root}/env/python")
    assert [two.environment.env[name] for name in "ABC"] == ["run", "2", "flag"]
    assert "`--with` replaced a setting of the variant two." in plan.manifest.notices


@pytest.mark.parametrize(
    ("body", "options", "said"),
    [
        ('[[variant]]\nenv.A = "1"\n', {}, "[[variant]] 1: give name"),
        (variant("a") + variant("a"), {}, "[[variant]] 2: another variant is named 'a'"),
        (variant("a", 'build = "make"'), {}, "unknown key 'build'"),
        ('[variant]\nname = "a"\n', {}, "double brackets"),
        (both(), {"variants": ["nwe"]}, "nothing is named 'nwe'. Did you mean 'new'?"),
        ("", {"variants": ["new"]}, "There is no [[variant]]"),
        (both(), {"env": {"MODE": "x"}}, "--env: with that, the variants 'old' and 'new' are"),
        (variant("a") + variant("b", 'python = "p"'), {"python": "q"}, "--python: with that"),
        (variant("a") + variant("b", 'packages = "N<2"'), {"packages": ["n"]}, "--with: with"),
    ],
)
def test_mistakes(project, body, options, said):
    with pytest.raises(ConsoleError) as caught:
        load_recipe(project.recipe(item() + body), Options(**options))
    assert said in str(caught.value)


def test_the_summary_is_told_where_variants_do_not_differ(project):
    body = item(more='env.MODE = "x"') + both() + variant("copy", 'env.MODE = "new"')
    notices = make_plan(load_recipe(project.with_bug().recipe(body))).manifest.notices
    assert "The variants new and copy have the same settings." in notices
    assert any("The item bug sets `MODE` itself" in notice for notice in notices)


def test_a_recipes_variants_stand_in_place_of_the_projects(project):
    write(project.with_bug().repo, {".patch-console.toml": both()})

    def names(body, top=""):
        recipe = load_recipe(project.recipe(item() + body, top=top))
        return [host.variant.name for host in recipe.hosts]

    assert names("") == ["old", "new"]
    assert names(variant("mine")) == ["mine"]
    assert names("", top="variant = []") == [""]


def test_a_batch_runs_the_recipes_that_have_the_variant(project):
    project.with_bug()
    (project.root / "all").mkdir()
    for name, body in (("a", both()), ("b", "")):
        project.recipe(item() + body, top='repo = "../repo"', name=f"all/{name}.toml")

    planned = plan_batch([project.root / "all"], Options(variants=["new"]))
    assert [job.host.lane for plan in planned.plans for job in plan.jobs] == [Lane("box", "new")]
    assert planned.batch.notices == ["Only --variant new ran, in 1 of 2 recipes."]
    with pytest.raises(ConsoleError, match="no recipe has 'nwe'"):
        plan_batch([project.root / "all"], Options(variants=["nwe"]))


# Results


@inline
def test_fixed_in_one_and_still_passing_in_the_other(project):
    body = FIX + called() + check('test "$MODE"') + both(ODD_NAME)
    done = with_bug_in_new(project).run(body, "--junit", "junit.xml")
    assert (done.code, outcomes(done)) == (0, {"old": "NOT_REPRODUCED", ODD_NAME: "FIXED"})
    for entries, key in (("items", "host"), ("checks", "host"), ("hosts", "name")):
        found = [(entry[key], entry["variant"]) for entry in done.json[entries]]
        assert found == [("box", "old"), ("box", ODD_NAME)]
    head, _, row, _ = [line for line in done.markdown.splitlines() if line[:1] == "|"][:4]
    assert head == r"| # | Item | Patch | old | `../new \| <b>[/] @you` |"
    assert "NOT_REPRODUCED: passed → passed | ✓ **FIXED** `few_runs`: failed → passed |" in row
    assert "[box (old) base]" in done.stderr or "[box (old)] base" in done.stderr
    assert "\x1b" not in done.markdown + done.stderr
    assert "<b>[/]" not in project.console("export", "--format", "html").stdout
    assert 'name="bug / fix / box / old"' in (project.root / "junit.xml").read_text()
    parts = sorted(path.name for path in project.home.glob("runs/*/parts/*"))
    assert parts == ["000-box-old", "001-box-new-b-you-2J"]
    assert "# old\nMODE=old bash -c" in done.markdown
    recipe = tomllib.loads(done.markdown.split("```toml\n")[1].split("```")[0])
    assert recipe["variant"][0] == {"name": "old", "env": {"MODE": "old"}}


@inline
def test_breaking_the_other_is_red_and_later_commands_keep_them_apart(project):
    body = FIX + called() + both()
    done = with_bug_in_new(project, old_after="0").run(body)
    assert (done.code, outcomes(done)) == (1, {"old": "broken_by_patch", "new": "FIXED"})
    assert proofs() == {"old": Colour.RED, "new": Colour.GREEN}
    past = printed(project, "history", done.test["id"], "--variant", "old")
    assert [(r["variant"], r["side"], r["status"]) for r in past] == [
        ("old", "base", "passed"),
        ("old", "patched", "failed"),
    ]

    project.branch("fix", shapes("w * h", "w * h"))
    one = project.run(body, "--variant", "new")
    assert (one.code, outcomes(one)) == (0, {"new": "FIXED"})
    assert "Not tried (`--variant`): old." in one.markdown
    assert one.json["command"].endswith("--variant new")
    assert proofs() == {"new": Colour.UNDECIDED}
    assert list_runs().runs[0].other_flags == ["--variant"]
    assert not any(change["is_result"] for change in printed(project, "compare"))
    assert len(printed(project, "runs", "--variant", "old")) == 1

    again = project.summarised("rerun", done.json["run"])
    assert (again.code, outcomes(again)) == (0, {"old": "NOT_REPRODUCED", "new": "FIXED"})
    assert proofs() == {"new": Colour.GREEN}
    changes = [c for c in printed(project, "compare") if c["is_result"]]
    assert [(c["host"], c["variant"], c["was"], c["now"]) for c in changes] == [
        ("box", "old", "NOT_FIXED", "NOT_REPRODUCED")
    ]
    assert "nothing ran" in project.console("rerun").stderr


@inline
def test_a_hunk_that_only_keeps_the_other_variant_working_is_needed(project):
    def source(factor, new, old):
        return {"shapes.py": f"K = {factor}\n" + "#\n" * 8 + SOURCE.format(new=new, old=old)}

    project.with_bug(source(1, "w * h * K / 2", "w * h * K"))
    project.branch("fix", source(2, "w * h * K / 2", "w * h * K / 2"))
    assert project.run(FIX + called() + both()).code == 0
    hunks = project.summarised("explain").json["hunks"]
    assert [(hunk["verdict"], hunk["variant"]) for hunk in hunks][1:] == [("needed", "old")]


@pretended
def test_verify_takes_the_projects_and_each_goes_on_from_its_own_results(project):
    with_bug_in_new(project).save_host("box")
    write(
        project.repo,
        {".patch-console.toml": 'hosts = ["box"]\nreach = false\n[[sweep]]\n' + both()},
    )
    for _ in range(2):
        done = project.summarised("verify", "fix", AREA, "--runs", "1", cwd=project.repo)
        assert (done.code, outcomes(done)) == (0, {"old": "NOT_REPRODUCED", "new": "FIXED"})
        assert [sweep["variant"] for sweep in done.json["sweeps"]] == ["old", "new"]


@inline
def test_secrets_reach_their_own_variant_and_nothing_else(project):
    secrets = {"a": "first-s3cret-value", "b": "second-s3cret-value"}
    body = check('echo "$API_TOKEN" | tee -a $MEMO/seen; false')
    for name, secret in secrets.items():
        index = f'packages = "--index-url https://me:{name}-s3cret-word@example.invalid/"'
        body += variant(
            name, f'env.API_TOKEN = "{secret}"\nargs = "--token={name}-s3cret"\n{index}'
        )
    runs = [project.with_bug().run(body), project.summarised("rerun")]
    assert sorted((project.memo / "seen").read_text().split()) == sorted([*secrets.values()] * 2)
    texts = [text for done in runs for text in (done.markdown, done.stderr, json.dumps(done.json))]
    texts.append(project.console("plan", "recipe.toml").stdout)
    files = [*project.home.glob("runs/**/*.*"), *project.root.glob("work dir/*/jobs/*/*.json*")]
    assert not any("s3cret" in text for text in texts + [file.read_text() for file in files])


@inline
def test_a_bundle_is_repeated_with_its_variants(project):
    with_bug_in_new(project, old_after="0").run(FIX + called() + both())
    project.console("export", "-o", "run.zip")
    project.save_host("mine", 'env.MODE = "new"')
    repeat = ["rerun", "run.zip", "--host", "mine", "--yes"]
    done = project.summarised(*repeat)
    assert (done.code, outcomes(done)) == (1, {"old": "broken_by_patch", "new": "FIXED"})
    assert "On mine (old), with the code in the bundle" in done.stderr
    one = project.summarised(*repeat, "--variant", "new")
    assert (outcomes(one), one.json["variants_left_out"]) == ({"new": "FIXED"}, ["old"])
    assert "Did you mean 'new'?" in project.console(*repeat, "--variant", "nwe").stderr


# On the host


@inline
def test_a_checkouts_build_never_sees_a_variant(project):
    checkout = with_bug_in_new(project).root / "checkout"
    project.git("clone", "-q", ".", checkout)
    host = f'checkout = "{checkout}"\nbuild = \'echo "[$MODE]" >> $MEMO/builds\'\n'
    done = project.run(FIX + called() + both(), host=host)
    assert (done.code, outcomes(done)) == (0, {"old": "NOT_REPRODUCED", "new": "FIXED"})
    assert set((project.memo / "builds").read_text().split()) == {"[]"}
    assert project.git("status", "-sb", "-uno", cwd=checkout) == "## main...origin/main"
    refused = project.run(called() + variant("other", 'python = "python3.9"'), host=host)
    assert (refused.code, "its checkout has one build" in refused.stderr) == (2, True)


def test_they_take_turns_over_one_login_and_a_broken_one_stops_no_other(project, sshd):
    def logins():
        return (sshd.folder / "log").read_text().count("Accepted publickey")

    alone = check("mkdir $MEMO/busy && sleep .3 && rmdir $MEMO/busy")
    before = logins()
    body = alone + variant("lost", 'python = "/absent/python"') + both()
    done = project.with_bug().run(body, host=over(sshd.config))
    reasons = {entry["variant"]: entry["reason"] for entry in done.json["checks"]}
    assert reasons == {"lost": "setup_failed", "old": None, "new": None}
    assert (done.code, logins() - before) == (3, 1)


def test_a_shell_has_the_variant_that_is_named(project):
    project.with_bug().run(check("true") + both())
    done = project.in_a_process("shell", "--variant", "new", stdin='echo "mode $MODE"\n')
    assert "mode new" in done.stdout
