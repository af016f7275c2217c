"""Opens a recipe's `repo` or `folder` as a repository."""

import functools
import os
import re
from pathlib import Path

from console import home
from console.base.files import digest, remove, size_of, write_whole
from console.base.git import init_variables, version_problem
from console.base.locks import locked
from console.base.secret_values import without_credentials
from console.errors import ConsoleError
from console.trees.refs import Refs
from console.trees.repository import GitError, Repository, Source
from console.trees.secret_files import looks_like_a_secret
from console.trees.settings import PROJECT_FILE

_URL = re.compile(r"[a-z+]+://|[\w.-]+@[\w.-]+:")
_HOST_AND_PATH = re.compile(r"\w[\w.-]*:(?!:)")  # two colons would name a program for git to run
STORE_MARK = "console.in-use"
_CACHES = ("__pycache__", ".pytest_cache", ".venv")


def is_remote(anchor: Path, repo: str) -> bool:
    return bool(
        _URL.match(repo) or (_HOST_AND_PATH.match(repo) and not os.path.exists(anchor / repo))
    )


def work_tree_around(folder: Path) -> Path | None:
    """The nearest folder that has a `.git`. It is quick, since git is not asked."""
    return next((root for root in (folder, *folder.parents) if os.path.exists(root / ".git")), None)


class NoRepository(ConsoleError):
    def __init__(self, place: Path, advice: str) -> None:
        super().__init__(f"{place} is not in a git repository. {advice}")


def open_repository(anchor: Path, repo: str = "") -> Repository:
    """With no `repo`, the one around the anchor, or else around the current folder."""
    _require_git()
    if is_remote(anchor, repo):
        return _clone(repo)
    places = [anchor / os.path.expanduser(repo)] if repo else [anchor, Path.cwd()]
    for place in places:
        if found := _repository_around(place):
            return found
    raise NoRepository(places[0], "Set `repo`, or `folder` for a plain folder.")


def current_repository() -> Repository:
    """For a command that has no recipe."""
    try:
        return open_repository(Path.cwd())
    except NoRepository:
        raise NoRepository(Path.cwd(), "Change to your project's clone first.") from None


def remotes_around(folder: Path) -> list[str]:
    """Their URLs. Empty where there is no repository."""
    try:
        return Refs(Repository.at(folder)).remote_urls()
    except ConsoleError:
        return []


@functools.cache
def _require_git() -> None:
    if problem := version_problem(Repository.at(Path("/"))("version")):
        raise ConsoleError(problem)


def _repository_around(folder: Path) -> Repository | None:
    reply = Repository.at(folder).execute(
        "rev-parse", "--git-common-dir", "--show-object-format", "--show-cdup"
    )
    if reply.code and "not a git repository" in reply.errors:
        return None
    if reply.code:
        raise GitError("rev-parse", reply.errors)
    common_dir, object_format, *way_up = os.fsdecode(reply.output).splitlines()
    git_dir = (folder / common_dir).resolve()
    root = (folder.resolve() / way_up[0]).resolve() if way_up else git_dir  # a bare one has no way
    name = git_dir.parent.name if git_dir.name == ".git" else git_dir.stem
    project = _project_name(name, identity=str(git_dir))

    objects = _hold_store(project)
    (objects / "pack").mkdir(exist_ok=True)
    (objects / "info").mkdir(exist_ok=True)
    _write_once(objects / "info/alternates", os.fsencode(f"{git_dir / 'objects'}\n"))
    return Repository(
        Source(root=str(root), project=project, objects=str(objects), object_format=object_format)
    )


def _project_name(name: str, identity: str) -> str:
    return f"{re.sub(r'[^A-Za-z0-9_-]+', '-', name)[:30]}-{digest(identity)[:8]}"


def _hold_store(project: str) -> Path:
    """The project's folder of objects, which `clean` leaves alone while this process lives."""
    store = home.data_dir() / "objects" / project
    while True:
        home.private_dir("objects").joinpath(project).mkdir(exist_ok=True)
        if home.hold(store / STORE_MARK):
            return store


def is_store(folder: Path) -> bool:
    """Whether the console made it. The user may have files of their own beside it."""
    if folder.is_symlink() or not re.fullmatch(r"[\w-]*-[0-9a-f]{8}", folder.name):
        return False
    if (folder / STORE_MARK).is_file() or (folder / "console.lock").is_file():
        return True
    try:  # with no mark, its name tells: it is a hash of the repository that it borrows
        borrowed = Path(os.fsdecode((folder / "info/alternates").read_bytes().rstrip(b"\n")))
    except OSError:
        return False
    return folder.name.endswith(digest(str(borrowed.parent))[:8])


def _write_once(path: Path, content: bytes) -> None:
    if size_of(path) != len(content):
        write_whole(path, content)


def own_repository(name: str, identity: str, object_format: str = "sha1") -> Repository:
    """A bare repository of the console's, for what has none of its own."""
    _require_git()
    project = _project_name(name, identity)
    root = _hold_store(project)
    git = Repository(Source(root=str(root), project=project, object_format=object_format))
    with locked(root / "console.lock"):
        if not (root / "info/attributes").exists():
            git("init", "-q", "--bare", "--template=", env=init_variables(object_format))
            (root / "info").mkdir(exist_ok=True)
        _write_once(root / "info/attributes", b"* -text -filter -ident -working-tree-encoding\n")
    return git


def _clone(url: str) -> Repository:
    """A copy without old file contents, which come when they are needed."""
    public = without_credentials(url)
    name = public.rstrip("/").rpartition("/")[2].removesuffix(".git")
    git = own_repository(name, identity=public if public == url else f"private {public}")
    refs = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
    with locked(git.root / "console.lock"):
        git("config", "remote.origin.promisor", "true")  # git 2.25 takes no filter without it
        if public == url:
            git("config", "remote.origin.url", url)
        else:
            git.set_privately("remote.origin.url", url)
        try:
            git("fetch", "-q", "--prune", "--filter=blob:none", "origin", *refs)
            head = re.match(r"ref: (\S+)", git("ls-remote", "--symref", "origin", "HEAD"))
        except GitError as error:
            raise ConsoleError(
                f"The repository could not be fetched. Check `repo` and your access.\n{error.said}"
            ) from None
        finally:
            remove(git.root / "FETCH_HEAD")  # it repeats the URL
        if head:
            git("symbolic-ref", "HEAD", head[1])
            git("symbolic-ref", "refs/remotes/origin/HEAD", head[1])
    return git


def import_folder(folder: Path) -> tuple[Repository, str, list[str]]:
    """A repository for a plain folder, its content as a commit, and the secrets left out."""
    if not folder.is_dir():
        raise ConsoleError(
            f"There is no folder {folder}. Check `folder`, which is relative to the recipe."
        )
    folder = folder.resolve()
    git = own_repository(folder.name, identity=f"folder {folder}")
    with git.index(None) as env:
        in_folder = env | {"GIT_DIR": str(git.root), "GIT_WORK_TREE": str(folder)}
        paths = [".", *exclusions(folder)]
        files = git.fields("-C", str(folder), "ls-files", "-oz", "--", *paths, env=in_folder)
        secrets = _untracked_secrets(folder, files)
        paths += [f":(exclude,literal){path}" for path in secrets]
        git("-C", str(folder), "add", "--all", "--force", "--", *paths, env=in_folder)
        tree = git("write-tree", env=env)
    return git, git.commit(tree, None, f"The folder {folder.name}"), secrets


def _untracked_secrets(folder: Path, files: list[str]) -> list[str]:
    """The folder may lie in a repository."""
    secrets = [path for path in files if looks_like_a_secret(folder, path)]
    around = Repository.at(folder)
    tracked = (around.attempt("ls-files", "-z") or "").split("\0") if secrets else []
    return sorted(set(secrets).difference(tracked))


def exclusions(root: Path, recipe: Path | None = None) -> list[str]:
    """Pathspecs that leave out caches, and the console's own files where they lie in a project."""
    pathspecs = [f":(exclude,glob)**/{name}/**" for name in _CACHES]
    pathspecs.append(f":(exclude,literal){PROJECT_FILE}")
    for path in filter(None, [home.data_dir(), recipe]):
        if root in path.resolve().parents:
            pathspecs.append(f":(exclude,literal){path.resolve().relative_to(root)}")
    return pathspecs
