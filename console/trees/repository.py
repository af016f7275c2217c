"""The user's repository, read through an object store of our own that takes every write."""

import contextlib
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from console import home
from console.errors import ConsoleError
from console.worker.files import digest
from console.worker.gitstore import IDENTITY, LOCATORS, NO_UPKEEP, format_option
from console.worker.locks import locked

_SETTINGS = [
    "core.splitIndex=false", "core.fsmonitor=false", "core.quotePath=false", "core.safecrlf=false",
    "fetch.writeCommitGraph=false", "apply.ignoreWhitespace=no", "log.showSignature=false", "i18n.commitEncoding=utf-8",
]  # fmt: skip
_FLAGS = [*NO_UPKEEP, *(word for setting in _SETTINGS for word in ("-c", setting))]
JUNK = [f":(exclude,glob)**/{name}/**" for name in ("__pycache__", ".pytest_cache", ".venv")]


class GitError(ConsoleError):
    def __init__(self, command: str, said: str) -> None:
        super().__init__(f"git {command} failed: {said}")
        self.said = said


class Source(NamedTuple):
    """Enough to open the repository again, in a later process."""

    root: str
    project: str
    objects: str = ""  # our store, where the root is the user's
    object_format: str = "sha1"


class Repository:
    def __init__(self, source: Source) -> None:
        # In a hook these point at the user's index, and GitPython cannot unset a variable.
        for name in LOCATORS:
            os.environ.pop(name, None)
        try:
            import git
        except ImportError:
            raise ConsoleError("git was not found on this machine. Install it.") from None
        if not os.path.isdir(source.root):
            raise ConsoleError(f"{source.root} is not there. Check `repo`.")
        self.source = source
        self.root = Path(source.root)
        self._git: Any = git.Git(source.root)  # its overloads do not cover these calls
        self._env = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_REPLACE_OBJECTS": "1"}
        if source.objects:
            self._env["GIT_OBJECT_DIRECTORY"] = source.objects

    def execute(
        self, *args: str, stdin: bytes | None = None, env: dict[str, str] | None = None
    ) -> tuple[int, bytes, str]:
        with _as_file(stdin) as file:
            code, out, said = self._git.execute(
                ["git", *_FLAGS, *args], istream=file, env=self._env | (env or {}), with_exceptions=False,
                with_extended_output=True, stdout_as_string=False, strip_newline_in_stdout=False,
            )  # fmt: skip
        return code, out, said.strip()

    def raw(self, *args: str, stdin: bytes | None = None, env: dict[str, str] | None = None) -> bytes:
        code, out, said = self.execute(*args, stdin=stdin, env=env)
        if code:
            raise GitError(args[0], said)
        return out

    def __call__(self, *args: str, stdin: bytes | None = None, env: dict[str, str] | None = None) -> str:
        return os.fsdecode(self.raw(*args, stdin=stdin, env=env)).strip()

    def attempt(self, *args: str) -> str | None:
        code, out, _ = self.execute(*args)
        return None if code else os.fsdecode(out).strip()

    def fields(self, *args: str, env: dict[str, str] | None = None) -> list[str]:
        return [os.fsdecode(field) for field in self.raw(*args, env=env).split(b"\0") if field]

    def stream(self, *args: str, stdin: bytes) -> Iterator[bytes]:
        with _as_file(stdin) as file:
            running = self._git.execute(["git", *_FLAGS, *args], istream=file, env=self._env, as_process=True)
            with running.proc as process:  # GitPython kills it once `running` is dropped
                yield from iter(lambda: process.stdout.read(256 * 1024), b"")
                said = process.stderr.read().decode(errors="replace").strip()
            if process.returncode:
                raise GitError(args[0], said)

    @contextlib.contextmanager
    def index(self, start: str | None) -> Iterator[dict[str, str]]:
        """The environment for git commands that work on a temporary index."""
        with tempfile.TemporaryDirectory() as folder:
            env = {"GIT_INDEX_FILE": f"{folder}/index"}
            if start:
                self("read-tree", start, env=env)
            yield env

    def commit(self, tree: str, parent: str | None, message: str) -> str:
        parents = ["-p", parent] if parent else []
        return self("commit-tree", "--no-gpg-sign", *parents, "-m", message, tree, env=IDENTITY)

    def diff(self, old: str, new: str, *paths: str) -> bytes:
        return self.raw(
            "--literal-pathspecs", "diff-tree", "-p", "--binary", "--full-index", "--no-renames", old, new, "--", *paths
        )

    def is_ancestor(self, older: str, newer: str) -> bool:
        return older == newer or self.attempt("merge-base", "--is-ancestor", older, newer) is not None

    def subject(self, commit: str) -> str:
        return self("log", "-1", "--format=%s", commit, "--")


@contextlib.contextmanager
def _as_file(data: bytes | None) -> Iterator[IO[bytes] | int]:
    if data is None:
        yield subprocess.DEVNULL
        return
    with tempfile.TemporaryFile() as file:
        file.write(data)
        file.seek(0)
        yield file


def _project(name: str, identity: str) -> str:
    return f"{re.sub(r'[^A-Za-z0-9_-]+', '-', name)[:30]}-{digest(identity)[:8]}"


def is_url(repo: str) -> bool:
    return bool(re.match(r"[a-z+]+://|[\w.-]+@[\w.-]+:", repo))


def find_repository(folder: Path) -> Repository | None:
    """The repository around a folder."""
    plain = Repository(Source(str(folder), ""))
    code, out, said = plain.execute("rev-parse", "--git-common-dir", "--show-object-format", "--show-cdup")
    if code and "not a git repository" not in said:
        raise GitError("rev-parse", said)
    if code:
        return None
    common, object_format, *up = os.fsdecode(out).splitlines()
    git_dir = (folder / common).resolve()
    root = (folder.resolve() / up[0]).resolve() if up else git_dir
    project = _project(git_dir.parent.name if git_dir.name == ".git" else git_dir.stem, str(git_dir))
    objects = home.private_dir("objects") / project
    for name in ("info", "pack"):
        (objects / name).mkdir(parents=True, exist_ok=True)
    if not (objects / "info/alternates").exists():
        (objects / "info/alternates").write_text(f"{git_dir / 'objects'}\n")
    return Repository(Source(str(root), project, str(objects), object_format))


def own_repository(name: str, identity: str, object_format: str = "sha1") -> Repository:
    """A bare repository of the console's, for what has none of its own."""
    project = _project(name, identity)
    root = home.private_dir("objects") / project
    root.mkdir(exist_ok=True)
    repository = Repository(Source(str(root), project, "", object_format))
    with locked(root / "console.lock"):
        if not (root / "info/attributes").exists():
            repository("init", "-q", "--bare", "--template=", *format_option(object_format))
            (root / "info").mkdir(exist_ok=True)
            (root / "info/attributes").write_text("* -text -filter -ident\n")
    return repository


def clone(url: str) -> Repository:
    """A copy without old file contents, which come when they are needed."""
    repository = own_repository(url.rstrip("/").rpartition("/")[2].removesuffix(".git"), url)
    with locked(repository.root / "console.lock"):
        repository("config", "remote.origin.url", url)
        try:
            repository(
                "fetch",
                "-q",
                "--prune",
                "--filter=blob:none",
                "origin",
                "+refs/heads/*:refs/heads/*",
                "+refs/tags/*:refs/tags/*",
            )
            head = re.match(r"ref: (\S+)", repository("ls-remote", "--symref", "origin", "HEAD"))
        except GitError as error:
            raise ConsoleError(
                f"The repository could not be fetched. Check `repo` and your access.\n{error.said}"
            ) from None
        if head:
            repository("symbolic-ref", "HEAD", head[1])
            repository("symbolic-ref", "refs/remotes/origin/HEAD", head[1])
    return repository


def import_folder(folder: Path) -> tuple[Repository, str]:
    if not folder.is_dir():
        raise ConsoleError(f"There is no folder {folder}. Check `folder`, which is relative to the recipe.")
    folder = folder.resolve()
    repository = own_repository(folder.name, f"folder {folder}")
    with repository.index(None) as env:
        outside = env | {"GIT_DIR": str(repository.root), "GIT_WORK_TREE": str(folder)}
        repository("-C", str(folder), "add", "--all", "--force", "--", ".", *JUNK, *own_files(folder), env=outside)
        return repository, repository.commit(repository("write-tree", env=env), None, f"The folder {folder.name}")


def own_files(root: Path, *more: Path | None) -> list[str]:
    """Pathspecs that leave out the console's own files, where they lie inside a project."""
    paths = [path.resolve() for path in (home.data_dir(), *more) if path]
    return [f":(exclude,literal){p.relative_to(root)}" for p in paths if p.is_relative_to(root) and p != root]
