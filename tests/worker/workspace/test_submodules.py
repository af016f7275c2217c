"""A checkout comes back as it was, and its submodules carry nothing from one side to another."""

import pytest

from tests.support.project import FIX, MENDED, write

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
        project.git("init", "-qb", "main", cwd=project.root / name)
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
    text = project.git("-c", f"alias.state=!{STATE}", "state", cwd=project.checkout)
    return text.replace(" [behind 1]", "")  # a commit that a side needs is fetched


def sides_of(project, command, patches=FIX, host=""):
    """Runs the command as an item, and checks that the checkout is as it was."""
    before = state(project)
    body = f"{patches}[[item]]\ncommand = '''{command}'''\nruns = 1\n"
    done = project.run(body, host=f'checkout = "{project.checkout}"\n{host}')
    assert state(project) == before
    return done


def bump(project):
    write(project.root / "lib", {"value": "new\n", "added": ""})
    commit = commit_in(project, "lib")
    project.git("checkout", "-qB", "fix")
    project.git("update-index", "--cacheinfo", f"160000,{commit},lib")
    project.git("commit", "-qm", "Move lib")
    project.git("checkout", "-q", "main")


def test_what_a_side_writes_is_undone(nested):
    command = """
        cat lib/value lib/deep/value >> $MEMO/seen; ls lib/junk lib/deep/junk.o >> $MEMO/seen
        echo x >> lib/value; touch lib/junk lib/deep/junk.o; echo x >> lib/deep/value
        git -C lib/deep -c user.name=t -c user.email=t@example.org commit -qam 'By a test'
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
    nested.git("checkout", "-qB", "fix")
    nested.git("rm", "-qf", "lib")
    nested.git("submodule", "-q", "add", nested.root / "deep", "third/new")
    nested.git("commit", "-qm", "Swap")
    nested.git("checkout", "-q", "main")
    assert sides_of(nested, "test ! -e lib && cat third/new/value").verdict == ("FIXED", None)
    assert not (nested.checkout / "third").exists()


def test_after_a_kill_on_the_other_side(nested):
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


def test_a_change_that_git_cannot_undo_is_told(nested):
    done = sides_of(nested, "echo x >> lib/built.o; grep -q '[*]' shapes.p?")
    assert "A test changed lib/built.o in the checkout" in done.json["notices"][0]
