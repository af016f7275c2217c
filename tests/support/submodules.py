"""A project with submodules, and files of LFS that need no git-lfs."""

import hashlib

from tests.support.project import BROKEN, write

USES_LIB = "from lib.maths import area\n"
LFS = {".gitattributes": "*.npy filter=lfs -text\n"}


def commit_in(project, folder, files):
    """It becomes a repository if it is none yet."""
    write(folder, files)
    if not (folder / ".git").exists():
        project.init(folder)
    project.git("add", "-A", cwd=folder)
    project.git("commit", "-qm", "A change", cwd=folder)
    return project.git("rev-parse", "HEAD", cwd=folder)


def with_library(project, base=None, files=None, url="../lib"):
    """The bug is in the submodule `lib`, which has the submodule `deep`."""
    commit_in(project, project.root / "deep", {"value": "old"})
    commit_in(project, project.root / "lib", {"maths.py": BROKEN} | (files or {}))
    project.git("submodule", "-q", "add", "../deep", cwd=project.root / "lib")
    commit_in(project, project.root / "lib", {})
    project.git("submodule", "-q", "add", url, "lib")
    project.git("submodule", "-q", "update", "--init", "--recursive")
    return project.with_bug({"shapes.py": USES_LIB} | (base or {}), {"README.md": "Words"})


def bump(project, files, folder="lib"):
    """The branch `fix` names a commit that is only in the clone's submodule."""
    project.git("checkout", "-qB", "fix", "main")
    commit_in(project, project.repo / folder, files)
    if folder != "lib":
        commit_in(project, project.repo / "lib", {})
    project.commit({})
    project.git("checkout", "-q", "main")
    project.git("submodule", "-q", "update", "--recursive")


def link(project, path, commit, url=""):
    """Commits a submodule that is not checked out."""
    (project.repo / path).mkdir(parents=True, exist_ok=True)
    project.git("update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
    for key, value in {"path": path, "url": url}.items() if url else ():
        project.git("config", "-f", ".gitmodules", f"submodule.{path}.{key}", value)
    return project.commit({})


def pointer(content, storage=None):
    """With `storage`, the content is put there as git-lfs would."""
    oid = hashlib.sha256(content.encode()).hexdigest()
    if storage:
        write(storage, {f"objects/{oid[:2]}/{oid[2:4]}/{oid}": content})
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(content)}\n"
