"""A checkout comes back as it was, and its submodules carry nothing from one side to another."""

import pytest

from tests.support.marks import inline
from tests.support.project import FIX, MENDED, kill, wait_for, write

pytestmark = inline

STATE = "git status -sb --ignored; git config -l --local; git submodule status --recursive"
STATE += "; git submodule foreach --recursive 'git status -sb --ignored; git diff'"


@pytest.fixture
def nested(project):
    """The submodule `lib` has the submodule `deep`. In the checkout, `lib` is on its branch."""
    write(
        project.root,
        {"gitconfig": '[protocol "file"]\nallow = always\n[submodule]\nrecurse = true\n'},
    )
    project.env["GIT_CONFIG_GLOBAL"] = str(project.root / "gitconfig")
    for name in ("deep", "lib"):
        write(project.root / name, {"value": "old\n", "mine": "", ".gitignore": "*.o\n"})
        project.init(project.root / name)
        if name == "lib":
            project.git("submodule", "-q", "add", project.root / "deep", cwd=project.root / name)
        commit_in(project, name)
    project.git("submodule", "-q", "add", project.root / "lib")
    project.git("config", "-f", ".gitmodules", "submodule.lib.ignore", "dirty")
    project.git("config", "submodule.recurse", "false")
    project.with_bug()
    project.checkout = project.root / "checkout"
    project.git("clone", "-q", "--recursive", ".", project.checkout)
    project.git("checkout", "-q", "main", cwd=project.checkout / "lib")
    write(project.checkout, {"lib/built.o": "built", "lib/mine": "my edit", "lib/my notes": "mine"})
    return project


def commit_in(project, name):
    project.git("add", "-A", cwd=project.root / name)
    project.git("commit", "-qm", "A change", cwd=project.root / name)
    return project.git("rev-parse", "HEAD", cwd=project.root / name)


def state(project):
    return project.git("-c", f"alias.state=!{STATE}", "state", cwd=project.checkout)


def sides_of(project, command, patches=FIX, host=""):
    """Runs the command as an item, and checks that the checkout is as it was."""
    before = state(project)
    body = f"{patches}[[item]]\ncommand = '''{command}'''\nruns = 1\n"
    done = project.run(body, host=f'checkout = "{project.checkout}"\n{host}')
    assert state(project) == before
    return done


def bump(project, files=None, commit=None):
    write(project.root / "lib", {"value": "new\n", "added": ""} | (files or {}))
    commit = commit_in(project, "lib") if commit is None else commit
    change(project, ["update-index", "--cacheinfo", f"160000,{commit},lib"])


def change(project, *commands):
    """Makes the branch `fix` with these git commands."""
    project.git("checkout", "-qB", "fix")
    for command in commands:
        project.git(*command)
    project.git("commit", "-qm", "Change the submodules")
    project.git("checkout", "-q", "main")


def test_what_a_side_writes_is_undone(nested):
    command = """
        cat lib/value lib/deep/value >> $MEMO/seen; ls lib/junk lib/deep/junk.o >> $MEMO/seen
        echo x >> lib/value; touch lib/junk lib/deep/junk.o; echo x >> lib/deep/value
        git -C lib/deep -c user.name=t -c user.email=t@example.org commit -qam 'By a test'
        git -C lib add junk; git -C lib -c user.name=t -c user.email=t@example.org commit -qm More
        touch staged lib/staged; git add staged; git -C lib add staged; rm -r lib/deep
        grep -q '[*]' shapes.p?"""
    assert sides_of(nested, command).verdict == ("FIXED", None)
    assert (nested.memo / "seen").read_text() == "old\nold\n" * 3


def test_what_a_build_edits_is_undone(nested):
    build = "build = 'cat lib/deep/value >> $MEMO/seen; echo x >> lib/deep/value'"
    assert sides_of(nested, "grep -q '[*]' shapes.p?", host=build).code == 0
    assert set((nested.memo / "seen").read_text().split()) == {"old"}


def test_two_patches_move_it_to_one_commit(nested):
    bump(nested)
    nested.git("branch", "other", "fix")
    nested.git("checkout", "-q", "other")
    write(nested.repo, {"shapes.py": MENDED})
    nested.git("commit", "-qm", "More", "shapes.py")
    nested.git("checkout", "-q", "main")
    done = sides_of(
        nested, "cat lib/added && grep new lib/value", FIX + FIX.replace("fix", "other")
    )
    assert [entry["outcome"] for entry in done.json["items"]] == ["FIXED", "FIXED"]
    assert not list(nested.checkout.glob(".git/patch-console/rescued/*"))


def test_a_patch_removes_one_and_adds_another(nested):
    added = ["submodule", "-q", "add", nested.root / "deep", "third/new"]
    change(nested, ["rm", "-qf", "lib"], added)
    assert sides_of(nested, "test ! -e lib && cat third/new/value").verdict == ("FIXED", None)
    assert not (nested.checkout / "third").exists()


def test_after_a_kill_on_the_other_side(nested):
    nested.console = nested.in_a_process  # the worker must be started again
    bump(nested)
    write(nested.checkout, {".gitignore": "data/\n", "data/weights": "mine"})
    commit_in(nested, "checkout")  # the sides do not ignore that
    command = """
        grep new lib/value || exit 1
        [ -e $MEMO/killed ] || { touch $MEMO/killed; echo x >> lib/value; kill -9 $PPID; sleep 9; }
        """
    done = sides_of(nested, command)
    assert done.verdict == ("FIXED", None) and "restored first" in done.markdown
    assert (nested.checkout / "data/weights").read_text() == "mine"


def test_a_change_that_git_cannot_undo_is_undone(nested):
    built = (nested.root / "checkout/lib/built.o").read_text()
    done = sides_of(nested, "echo x >> lib/built.o; grep -q '[*]' shapes.p?")
    assert (nested.root / "checkout/lib/built.o").read_text() == built
    assert done.json["notices"][0].endswith("in the submodules: lib/mine, lib/my notes.")


def test_a_move_of_the_inner_one(nested):
    write(nested.root / "deep", {"value": "new\n"})
    commit_in(nested, "deep")
    nested.git("pull", "-q", "origin", "main", cwd=nested.root / "lib/deep")
    bump(nested)
    assert sides_of(nested, "grep new lib/deep/value").verdict == ("FIXED", None)


def test_no_side_runs_on_a_submodule_that_could_not_be_moved(nested):
    bump(nested, commit="1" * 40)
    nested.git("branch", "other", "fix")
    done = sides_of(nested, "git log -1 | grep 'The patch'", FIX + FIX.replace("fix", "other"))
    assert [entry["reason"] for entry in done.json["items"]] == ["setup_failed"] * 2


def test_a_move_overwrites_no_ignored_file(nested):
    bump(nested, {".gitignore": "", "built.o": "theirs"})
    assert "built.o" in sides_of(nested, "grep new lib/value").item["detail"]
    assert (nested.checkout / "lib/built.o").read_text() == "built"


def test_one_at_another_commit_is_refused_whatever_git_is_told_to_ignore(nested):
    nested.git("commit", "-q", "--allow-empty", "-m", "Mine", cwd=nested.checkout / "lib")
    nested.git("config", "submodule.lib.ignore", "all", cwd=nested.checkout)
    assert "uncommitted work: lib" in sides_of(nested, "true").item["detail"]


def killed_on_the_patched_side(project, is_patched="grep -q new lib/value"):
    command = f"{is_patched} && touch $MEMO/in && sleep 600"
    body = f"{FIX}[[item]]\ncommand = '{command}'\nruns = 1"
    project.recipe(body, host=f'checkout = "{project.checkout}"')
    project.console("run", "recipe.toml", "--detach")
    wait_for((project.memo / "in").exists)
    kill(project.worker_pids())


def test_the_owner_goes_back_to_their_branch_after_a_kill(nested):
    bump(nested)
    before = state(nested)
    killed_on_the_patched_side(nested)
    nested.git("checkout", "-q", "--no-recurse-submodules", "main", cwd=nested.checkout)
    assert "has been restored" in nested.console("hosts", "--recipe", "recipe.toml").stdout
    assert state(nested) == before


def test_work_in_one_that_the_console_cloned_is_kept(nested):
    change(nested, ["submodule", "-q", "add", nested.root / "deep", "new"])
    nested.git("config", "submodule.new.url", nested.root / "deep", cwd=nested.checkout)
    before = state(nested)
    killed_on_the_patched_side(nested, is_patched="test -e new/value")
    write(nested.checkout, {"new/notes.o": "mine"})
    nested.console("hosts", "--recipe", "recipe.toml")
    assert state(nested) == before
    assert list(nested.checkout.glob(".git/patch-console/rescued/**/new/notes.o"))


def test_a_patch_renames_one(nested):
    change(nested, ["mv", "lib", "renamed"])
    assert sides_of(nested, "test ! -e lib && cat renamed/deep/value").verdict == ("FIXED", None)


def test_a_patch_drops_the_inner_one(nested):
    nested.git("rm", "-qf", "deep", cwd=nested.root / "lib")
    bump(nested)
    assert sides_of(nested, "test ! -e lib/deep/value").verdict == ("FIXED", None)


def test_one_that_the_user_left_empty_is_filled_on_no_side(nested):
    nested.git("submodule", "-q", "deinit", "deep", cwd=nested.checkout / "lib")
    bump(nested)
    assert sides_of(nested, "cat lib/deep/value").verdict == ("NOT_FIXED", "still_failing")
    nested.git("submodule", "-q", "deinit", "-f", "lib", cwd=nested.checkout)
    assert "has not initialised" in sides_of(nested, "cat lib/value").item["detail"]
    nested.branch("fix", {"shapes.py": MENDED})
    fills_it = "test ! -e lib/value && git submodule update --init lib && grep -q '[*]' shapes.p?"
    assert sides_of(nested, fills_it).verdict == ("FIXED", None)
