"""What each side gets of submodules and LFS files, and from where."""

import http.server
import shutil
import threading

import pytest

from console.run.planning.staleness import drift_since
from console.run.store.runs import PatchFile
from console.trees.filling import fetching
from console.trees.sources import open_repository
from console.trees.work_watch import WorkWatch
from tests.support.project import BROKEN, FIX, MENDED, write
from tests.support.submodules import LFS, bump, commit_in, link, pointer, with_library
from tests.trees.test_sides import FILE, Planned, snapshot

WORK = "[[patch]]\nuncommitted = true\n"
NOWHERE = "1" * 40


def said(planned):
    return " ".join(planned.plan.manifest.notices)


def save_series(project, planned):
    series = planned.plan.patch_files[PatchFile(planned.patch.name, is_series=True)]
    write(project.root, {"series": series})
    return project.root / "series"


def test_a_nested_bump_keeps_the_users_commits_and_is_exported_as_one(project):
    bump(with_library(project), {"value": "new"}, "lib/deep")
    shutil.rmtree(project.root / "deep")
    before = snapshot(project.repo)
    planned = Planned(project)
    assert snapshot(project.repo) == before
    assert [planned.read(side, "lib/deep/value") for side in ("base", "patched")] == ["old", "new"]
    assert (planned.files, said(planned)) == (["lib/deep/value"], "")
    assert planned.plan.manifest.base == project.base
    assert drift_since(planned.plan.manifest) == []
    planned.git("fsck", "--strict", "--no-dangling", planned.sides["patched"])

    project.export("fix.patch", "diff", "main", "fix")
    assert Planned(project, FILE).read("patched", "lib/deep/value") == "new"
    project.git("am", save_series(project, planned))
    assert not project.git("diff", "HEAD", "fix")


def test_a_patch_file_may_edit_inside_and_another_may_lie_on_it(project):
    write(with_library(project).repo, {"lib/maths.py": MENDED, "memo.py": ""})
    project.export("fix.patch", "diff", "--submodule=diff")
    planned = Planned(project, FILE + 'name = "low"\n' + FIX + 'on = "low"\n')
    assert (planned.read("patched", "lib/maths.py"), planned.files) == (MENDED, ["README.md"])


@pytest.mark.parametrize("place", ["deinit", "linked", "embedded", "moved"])
def test_wherever_the_clone_keeps_it(project, place):
    with_library(project)
    repo, path = "repo", "lib"
    if place == "deinit":
        project.git("submodule", "-q", "deinit", "--all")
    elif place == "linked":
        project.git("worktree", "add", "-q", "--detach", f"../{(repo := 'linked')}")
    elif place == "embedded":
        for folder in ("lib", ".git/modules"):
            shutil.rmtree(project.repo / folder)
        project.git("clone", "-q", "--recursive", "../lib")
    else:
        project.git("checkout", "-q", "fix")
        project.git("mv", "lib", path := "lib.d")  # a folder sorts otherwise than a submodule
        project.commit({"lib.d.txt": ""})
    for name in ("lib", "deep"):
        shutil.rmtree(project.root / name)
    planned = Planned(project, top=f'repo = "{repo}"')
    assert planned.read("base", "lib/deep/value") == "old"
    assert planned.read("patched", f"{path}/deep/value") == "old"
    planned.git("fsck", "--strict", "--no-dangling", planned.sides["patched"])


@pytest.mark.parametrize("repo", ["clone", "file://{}/repo"])
def test_what_the_clone_lacks_is_fetched_once(project, repo):
    with_library(project).git("clone", "-q", ".", "../clone")
    before, top = snapshot(project.root / "clone"), f'repo = "{repo.format(project.root)}"'
    assert Planned(project, top=top).read("base", "lib/deep/value") == "old"
    assert snapshot(project.root / "clone") == before
    shutil.rmtree(project.root / "deep")
    assert Planned(project, top=top).read("base", "lib/deep/value") == "old"


@pytest.mark.parametrize("url", ["{}/private", "../private", "ext::touch {}/ran", "--help"])
def test_a_patch_cannot_send_for_a_local_repository(project, url):
    commit = commit_in(project, project.root / "private", {"diary": ""})
    project.with_bug().git("checkout", "-q", "fix")
    project.git("config", "-f", ".gitmodules", "submodule.new.path", "new")
    project.git("config", "-f", ".gitmodules", "--", "submodule.new.url", url.format(project.root))
    link(project, "new", commit)
    planned = Planned(project)
    assert planned.plan.jobs[0].trials[0].problem == "setup_failed"
    assert "not allowed" in said(planned) or "not valid" in said(planned)
    assert not (project.root / "ran").exists()
    project.git("config", "submodule.new.url", project.root / "private")
    assert "new/diary" in Planned(project).files


@pytest.fixture
def site(monkeypatch):
    """It wants a login, and under /silent it does not answer."""
    asked, ended = [], threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            if self.path.startswith("/silent"):
                ended.wait()
            else:
                self.send_response(401)
                self.send_header("WWW-Authenticate", 'Basic realm="git"')
                self.end_headers()

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"127.0.0.1:{server.server_port}", asked
        ended.set()
        server.shutdown()


def test_a_silent_site_is_waited_for_once(project, site, monkeypatch):
    address, asked = site
    monkeypatch.setattr(fetching, "SILENT_SECONDS", 1)
    project.with_bug()
    for name in ("one", "two"):
        link(project, name, NOWHERE, f"http://{address}/silent/{name}")
    for _ in range(2):
        planned = Planned(project, base="main")
        assert "no answer" in said(planned) and not planned.plan.jobs[0].trials[0].problem
    assert len(asked) <= 1
    monkeypatch.setattr(fetching, "SILENT_SECONDS", 0)
    assert "no answer for 0 s" in said(Planned(project, base="main", fetch=True))


def test_a_remotes_token_is_not_shown_or_stored_and_stays_on_its_site(project, site):
    address, asked = site
    token = "ghp_1234567890abcdefgh"
    project.with_bug().git("remote", "add", "origin", f"http://{token}@{address}/us/repo")
    link(project, "lib", NOWHERE, "../../../other.invalid/lib")
    link(project, "large", NOWHERE, "../large")
    project.git("config", "submodule.large.update", "none")
    notices = said(Planned(project, base="main"))
    assert "terminal prompts disabled" in notices and token not in notices
    assert {path.partition("/info")[0] for path in asked} == {"/other.invalid/lib"}
    assert not any(token.encode() in file.read_bytes() for file in snapshot(project.home))


def test_a_bump_that_cannot_be_had_is_not_tried_unless_it_is_of_the_docs(project):
    with_library(project).git("submodule", "-q", "deinit", "--all")
    project.git("checkout", "-q", "fix")
    link(project, "docs/theme", NOWHERE)
    assert not Planned(project).plan.jobs[0].trials[0].problem
    link(project, "lib", NOWHERE)
    planned = Planned(project)
    assert planned.plan.jobs[0].trials[0].problem == "setup_failed"
    assert "lib. Its remote failed: it has no commit 1111" in said(planned)


@pytest.mark.parametrize(("files", "problem"), [({}, "setup_failed"), ({"new.py": ""}, None)])
def test_a_bump_may_bring_what_cannot_be_had_beside_its_code(project, files, problem):
    bump(with_library(project), LFS | {"data.npy": pointer("absent")} | files)
    assert Planned(project).plan.jobs[0].trials[0].problem == problem


@pytest.mark.parametrize("ignore", ["none", "all"])
def test_uncommitted_work_inside(project, ignore):
    with_library(project).git("config", "submodule.lib.ignore", ignore)
    project.git("config", "submodule.deep.ignore", ignore, cwd=project.repo / "lib")
    watch = WorkWatch(open_repository(project.repo))
    commit_in(project, project.repo / "lib", {"maths.py": MENDED})
    inner = {"value": "new", "new.py": "open('.env'); open('a.json')", ".env": "", "a.json": ""}
    write(project.repo / "lib/deep", inner | {"run.log": ""})
    before = snapshot(project.repo)
    planned = Planned(project, WORK)
    assert snapshot(project.repo) == before and watch.has_changed()
    names = ["deep/a.json", "deep/new.py", "deep/value", "maths.py"]
    assert planned.files == [f"lib/{name}" for name in names]
    for words in ("secret: lib/deep/.env", "lib/deep/run.log", "lib is at another commit"):
        assert words in said(planned)

    watch = WorkWatch(open_repository(project.repo))
    write(project.repo, {"lib/deep/value": "old", "lib/deep/new.py": None, "lib/deep/a.json": None})
    assert watch.has_changed()
    project.git("apply", "--exclude=lib", save_series(project, planned))
    assert (project.repo / "lib/deep/value").read_text() == "new"


def test_a_checkout_gets_plain_commits_beside_a_host_that_gets_files(project):
    write(with_library(project).repo, {"lib/maths.py": MENDED, "memo.py": ""})
    project.save_host("built", 'checkout = "/somewhere"')
    plan = Planned(project, WORK, hosts=["box", "built"]).plan
    files = [[file.path for file in job.patches[0].files] for job in plan.jobs]
    assert files == [["lib/maths.py", "memo.py"], ["memo.py"]]
    assert plan.jobs[1].origin == project.base
    assert "do not reach a `checkout`: lib/maths.py" in plan.manifest.notices[-1]


def test_a_folder_has_its_nested_repositories_as_they_stand(project):
    commit_in(project, project.root / "plain/lib", {"maths.py": BROKEN})
    write(project.root / "plain", {"lib/maths.py": MENDED, "a": "1\n"})
    write(project.root, {"fix.patch": "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-1\n+2\n"})
    assert Planned(project, FILE, 'folder = "plain"').read("base", "lib/maths.py") == MENDED


def test_lfs_files_come_from_wherever_the_clone_has_them(project):
    own, inner = project.repo / ".git/elsewhere", project.repo / ".git/modules/lib/lfs"
    project.git("config", "lfs.storage", "elsewhere")
    files = {"kept.npy": pointer("old", own), "smudged.npy": pointer("smudged")}
    files |= {"whole.npy": "whole", "fixture.txt": pointer("old"), "damaged.npy": pointer("sound")}
    with_library(project, LFS | files, LFS | {"inner.npy": pointer("inner")})
    project.branch("fix", {"kept.npy": pointer("new", own)})
    pointer("inner", inner)
    write(project.repo, {"smudged.npy": "smudged", "damaged.npy": "wrong"})
    planned = Planned(project)
    names = ["kept.npy", "smudged.npy", "whole.npy", "lib/inner.npy", "fixture.txt"]
    contents = [planned.read("base", name) for name in names]
    assert contents == ["old", "smudged", "whole", "inner", pointer("old")]
    assert planned.read("patched", "kept.npy") == "new"
    [job] = planned.plan.jobs
    assert (job.unshipped, job.trials[0].problem) == (["damaged.npy"], None)
    project.branch("fix", {"kept.npy": pointer("absent")})
    assert Planned(project).plan.jobs[0].trials[0].problem == "setup_failed"
