"""What `verify` takes for the patch: all of the user's work, and nothing else."""

import pytest

from console.authoring import on_the_spot
from console.errors import ConsoleError
from console.recipe.load import load_recipe
from console.recipe.model import Options
from console.run.planning.plan import make_plan
from console.run.store.runs import PatchFile
from console.trees.secret_files import looks_like_a_secret
from tests.support.project import MENDED, item, write

RANDOM = "madeUp0value0123456789abcdef"


def verify(project, monkeypatch, **flags):
    monkeypatch.chdir(project.repo)
    options = Options(**flags)
    draft = on_the_spot.for_verify(["test_area"], options)
    return on_the_spot.plan(["verify"], draft.data, options, draft.remarks)


def files_of(plan):
    return sorted(file.path for file in plan.manifest.patches[0].files)


def test_only_the_change_is_the_patch(project, monkeypatch):
    taken = {
        "shapes.py": "import table  # not weights.bin\nenv = '.env'\noutput = 'config.json'\n",
        "table.py": "open('cases/my table.json')\n",
        "cases/my table.json": "{}",
        "kernel.cu": "\n",
        "staged.txt": "\n",
    }
    left = ["weights.bin", "output", "runs/1/config.json", "runs/2/config.json", "cases/old.json"]
    foreign = ["env/pyvenv.cfg", "env/lib/six.py", ".ipynb_checkpoints/a.py"]
    secrets = {".env": "A=1\n", "login.py": f"HF_TOKEN = '{RANDOM}'\n"}
    write(project.with_bug().repo, taken | secrets | dict.fromkeys(left + foreign, "\n"))
    project.git("add", "staged.txt")
    plan = verify(project, monkeypatch)
    assert files_of(plan) == sorted(taken)
    notices = " ".join(plan.manifest.notices)
    assert ": .ipynb_checkpoints/, cases/old.json, env/, output, runs/, weights.bin." in notices
    assert "looks like a secret: .env, login.py." in notices


def test_test_data_is_found_by_its_pattern_and_prose_names_nothing(project, monkeypatch):
    project.with_bug({"README.md": "\n"})
    taken = {
        "README.md": "Put your keys in `keys.txt`.\n",
        "tests/test_new.py": "glob('golden/*.txt'), open(f'golden/case{n}.json'), '*.csv'\n",
        "tests/golden/big.txt": "\n",
        "tests/golden/case1.json": "\n",
        "pkg/build/__init__.py": "\n",
        "kernel.cu.jinja": "\n",
    }
    left = ["keys.txt", "customers.csv", "tests/golden/other.json", "build/lib/pkg.py", ".env"]
    write(project.repo, taken | dict.fromkeys(left, "\n"))
    plan = verify(project, monkeypatch)
    assert files_of(plan) == sorted(taken)
    [advice] = [notice for notice in plan.manifest.notices if "`git add`" in notice]
    assert "keys.txt" in advice and ".env" not in advice


def test_a_new_test_that_seems_to_hold_a_secret_is_not_passed_over(project, monkeypatch):
    files = {"shapes.py": MENDED, "tests/test_login.py": "password = 'correct-horse1'\n"}
    write(project.with_bug().repo, files)
    assert files_of(verify(project, monkeypatch)) == ["shapes.py"]
    with pytest.raises(ConsoleError, match=r"test_login\.py seems to hold a secret"):
        on_the_spot.for_verify([], Options())


@pytest.mark.parametrize(
    ("path", "text", "is_secret"),
    [
        (".env.local", "", True),
        ("deploy/id_ed25519", "", True),
        ("credentials.json", "{}", True),
        ("deploy_key", "-----BEGIN OPENSSH PRIVATE KEY-----", True),
        ("run.py", f"login('hf_{RANDOM}')", True),
        ("run.py", f"os.environ['WANDB_API_KEY'] = '{RANDOM}'", True),
        ("run.sh", f"export API_TOKEN={RANDOM}", True),
        ("db.yaml", "password: hunter2222", True),
        ("index.py", f"URL = 'https://me:{RANDOM}@example.org'", True),
        ("secrets.py", f"HUB = '{RANDOM}'", True),
        ("local_settings.py", 'SECRET_KEY = "django-insecure-#k2@x!9z(q&w^e*r)t"', True),
        ("db.py", 'connect(password="pw!x-y")', True),
        ("db.py", 'DB_PASS = "made13up"', True),
        ("db.ini", "url = postgres://me:pw@db/x", True),
        ("run.py", f'wandb.login(key="{RANDOM}")', True),
        ("run.py", 'get(url, auth=("me", "open sesame"))', True),
        ("service.json", '{"client_secret":"made07-9fj39fj3kd"}', True),
        ("ci.log", f"Authorization: Bearer {RANDOM}", True),
        ("logins.txt", "machine example.org\n login me\n password sesame", True),
        ("db.py", 'URL = "postgres://user:password@db"\npassword = "${PASSWORD_2}"', False),
        ("passes.py", 'first_pass = "constant_folding"\n# Basic attention', False),
        ("secrets.py", "def mask(secret): return secret", False),
        (".env.example", "TOKEN=", False),
        ("tokens.json", '{"eos_token": "<|endoftext|>"}', False),
        ("model.py", "key = 'layers.0.attention.weight'\npad_token = 'placeholder'", False),
        ("model.py", "from hf_transformers_integration import x\ntoken = tokenizer2decoded", False),
        ("cache.py", f"cache_key = '{RANDOM}'", False),
    ],
)
def test_what_looks_like_a_secret(tmp_path, path, text, is_secret):
    write(tmp_path, {path: text})
    assert looks_like_a_secret(tmp_path, path) is is_secret


def test_a_folder_leaves_its_secrets_behind(project):
    write(project.root / "plain", {"shapes.py": MENDED, ".env": f"TOKEN={RANDOM}"})
    plan = make_plan(load_recipe(project.recipe(item(), top='folder = "plain"')))
    assert plan.git.files(plan.manifest.base) == ["shapes.py"]
    assert "secret: .env" in plan.manifest.notices[0]


@pytest.mark.parametrize("detached", [False, True])
def test_a_branch_is_tried_with_its_uncommitted_edits(project, monkeypatch, detached):
    project.with_bug({"README": "\n"}, {"shapes.py": f"{MENDED}NAME = 'forgotten.json'\n"})
    project.git("checkout", "-q", *["--detach"] * detached, "fix")
    write(project.repo, {"README": "Edited.\n", "forgotten.json": "{}"})
    plan = verify(project, monkeypatch)
    assert plan.manifest.base == project.base
    assert files_of(plan) == ["README", "forgotten.json", "shapes.py"]
    assert files_of(verify(project, monkeypatch, base="HEAD")) == ["README"]

    (project.root / "series").write_bytes(
        plan.patch_files[PatchFile(plan.manifest.patches[0].name, True)]
    )
    project.git("stash", "-qu")
    project.git("checkout", "-q", "main")
    project.git("am", project.root / "series")
    assert (
        project.git("rev-parse", "HEAD^{tree}")
        == plan.git.trees_of(plan.manifest.patches[0].commit)[0]
    )


def test_a_repeat_of_uncommitted_work_takes_what_was_committed_since(project, monkeypatch):
    project.with_bug().git("checkout", "-qb", "new")
    write(project.repo, {"shapes.py": MENDED})
    first = verify(project, monkeypatch)
    project.commit({})
    write(project.repo, {"more.py": "\n"})
    again = on_the_spot.plan(["verify"], first.manifest.recipe, Options())
    assert (again.manifest.base, files_of(again)) == (project.base, ["more.py", "shapes.py"])


@pytest.mark.parametrize(
    "patch", ['branch = "origin/fix"', 'branch = "fix"', 'commits = "main..origin/fix"']
)
def test_fetch_refuses_a_branch_that_its_remote_has_dropped(project, patch):
    project.with_bug().git("clone", "-q", ".", project.root / "clone")
    project.git("branch", "fix", "origin/fix", cwd=project.root / "clone")
    project.git("branch", "-m", "fix", "fix-v2")
    recipe = project.recipe(f"[[patch]]\n{patch}\n{item()}", top='repo = "clone"')
    with pytest.raises(ConsoleError, match="origin no longer has the branch fix"):
        make_plan(load_recipe(recipe, Options(fetch=True)))
