"""Git on the controller."""

import contextlib
import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

from console.base.codec import stored
from console.base.git import (
    EVERY_CHANGE,
    FIXED_IDENTITY,
    Git,
    GitReply,
    forget_callers_repository,
    git_command,
)
from console.errors import ConsoleError

STREAM_CHUNK_SIZE = 256 * 1024
_GIT = git_command(
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "core.quotePath=false",
    "core.safecrlf=false",
    "fetch.writeCommitGraph=false",
    "protocol.version=2",  # a partial clone fetches single files, which the first version refuses
    "log.showSignature=false",
    "i18n.commitEncoding=utf-8",
    "i18n.logOutputEncoding=utf-8",
    "diff.context=3",
    "format.useAutoBase=false",
    "format.signOff=false",
    "format.notes=false",
)
_NO_QUESTIONS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS": "false",
    "GCM_INTERACTIVE": "never",
    "LC_ALL": "C",
}


class GitError(ConsoleError):
    def __init__(self, command: str, said: str) -> None:
        super().__init__(f"git {command} failed: {said}")
        self.said = said


@stored("Source", "root project objects object_format")
class Source(NamedTuple):
    """Enough to open a repository again, in a later process."""

    root: str
    project: str  # names it among the console's stores, here and on hosts
    objects: str = ""  # our store, where the root is the user's
    object_format: str = "sha1"


class Repository(Git):
    """The user's objects are only read. New ones go to a store of ours, which borrows theirs."""

    def __init__(self, source: Source) -> None:
        forget_callers_repository()  # GitPython cannot unset a variable for one call
        try:
            import git
        except ImportError:
            raise ConsoleError("git was not found on this machine. Install it.") from None
        if not os.path.isdir(source.root):
            raise ConsoleError(f"{source.root} is not there. Check `repo`.")
        self.source = source
        self.has_private_settings = False
        self.root = Path(source.root)
        self._git: Any = git.Git(source.root)  # its overloads do not cover these calls
        self._env = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_REPLACE_OBJECTS": "1"}
        if source.objects:
            self._env["GIT_OBJECT_DIRECTORY"] = source.objects

    @classmethod
    def at(cls, folder: Path) -> Self:
        """Only for reading, since it has no store of ours."""
        return cls(Source(root=str(folder), project=""))

    @property
    def objects(self) -> Path:
        """Where new ones go."""
        return Path(self.source.objects or self.root / "objects")

    def inside(self, work_tree: Path, objects: Path) -> Self:
        """For a submodule, whose `objects` are only read too."""
        inner = type(self)(self.source._replace(root=str(work_tree), objects=str(self.objects)))
        inner._env |= borrowing([objects]) | {"GIT_DIR": ".git"}  # as git itself enters one
        return inner

    def execute(
        self, *args: str, stdin: bytes | None = None, env: dict[str, str] | None = None
    ) -> GitReply:
        with _as_file(stdin) as file:
            code, output, errors = self._git.execute(
                [*_GIT, *args],
                istream=file,
                env=self._env | (env or {}),
                with_exceptions=False,
                with_extended_output=True,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
            )
        return GitReply(code, output, errors.strip())

    def set_privately(self, setting: str, value: str) -> None:
        """For this object's commands alone, in no file and on no command line."""
        quoted = f"{setting}={value}".replace("'", "'\\''")
        self._env["GIT_CONFIG_PARAMETERS"] = f"'{quoted}'"
        self.has_private_settings = True

    def failure(self, command: str, errors: str) -> GitError:
        return GitError(command, errors)

    def stream(self, *args: str, stdin: bytes) -> Iterator[bytes]:
        with _as_file(stdin) as file:
            running = self._git.execute(
                [*_GIT, *args], istream=file, env=self._env, as_process=True
            )
            with running.proc as process:  # GitPython kills it once `running` is dropped
                while chunk := process.stdout.read(STREAM_CHUNK_SIZE):
                    yield chunk
                errors = process.stderr.read().decode(errors="replace").strip()
            if process.returncode:
                raise GitError(args[0], errors)

    def unattended(self, *args: str, env: dict[str, str], patience: float) -> str:
        """With no terminal to ask on. Returns its errors. It is ended after that long a silence."""
        said = b""
        with subprocess.Popen(
            [*_GIT, *args],
            cwd=self.root,
            env=os.environ | self._env | _NO_QUESTIONS | env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
        ) as process:
            assert process.stderr
            heard = time.monotonic()
            try:
                while time.monotonic() < heard + patience:
                    has_ended = process.poll() is not None  # an SSH master may keep the pipe open
                    is_ready = select.select([process.stderr], [], [], 0 if has_ended else 0.1)[0]
                    if is_ready and (more := os.read(process.stderr.fileno(), STREAM_CHUNK_SIZE)):
                        said, heard = said[-STREAM_CHUNK_SIZE:] + more, time.monotonic()
                    elif has_ended:
                        return said.decode(errors="replace")
                return f"fatal: no answer for {patience:g} s"
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)

    @contextlib.contextmanager
    def reader(self) -> Iterator[Callable[[str], tuple[str, bytes]]]:
        """The function gives an object's id and content, all from one process."""
        with subprocess.Popen(
            [*_GIT, "cat-file", "--batch"],
            cwd=self.root,
            env=os.environ | self._env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as process:

            def read(name: str) -> tuple[str, bytes]:
                assert process.stdin and process.stdout
                with contextlib.suppress(BrokenPipeError):
                    os.write(process.stdin.fileno(), f"{name}\n".encode())
                about = process.stdout.readline().split()
                if len(about) != 3:
                    raise GitError("cat-file", f"{self.root} lacks {name}. Fetch it.")
                return about[0].decode(), process.stdout.read(int(about[2]) + 1)[:-1]

            yield read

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
        return self(
            "commit-tree", "--no-gpg-sign", *parents, "-m", message, tree, env=FIXED_IDENTITY
        )

    def diff(self, old: str, new: str, *paths: str) -> bytes:
        options = ["-p", "--binary", "--full-index", *EVERY_CHANGE]
        return self.raw("--literal-pathspecs", "diff-tree", *options, old, new, "--", *paths)

    def trees_of(self, *revisions: str) -> list[str]:
        return self("rev-parse", *(f"{revision}^{{tree}}" for revision in revisions)).split()

    def is_ancestor(self, older: str, newer: str) -> bool:
        if older == newer:
            return True
        return self.attempt("merge-base", "--is-ancestor", older, newer) is not None

    def commits_between(self, old: str, new: str) -> list[str]:
        """Along first parents, oldest first. These are the parts of a stack."""
        return self("rev-list", "--reverse", "--first-parent", f"{old}..{new}").split()

    def file_at(self, commit: str, path: str) -> bytes | None:
        """None if the commit has no such file."""
        reply = self.execute("cat-file", "blob", f"{commit}:{path}")
        return None if reply.code else reply.output

    def subject(self, commit: str) -> str:
        return self("log", "-1", "--format=%s", commit, "--")

    def first_subject(self, old: str, new: str) -> str:
        """Of the oldest commit between them. Later ones tend to say `Address review`."""
        options = ["--reverse", "--no-merges", "--format=%s"]
        return self("log", *options, f"{old}..{new}", "--").partition("\n")[0]


def borrowing(folders: list[Path]) -> dict[str, str]:
    """The environment in which git also reads these folders of objects."""
    quoted = [str(folder).replace("\\", "\\\\").replace('"', '\\"') for folder in folders]
    return {"GIT_ALTERNATE_OBJECT_DIRECTORIES": ":".join(f'"{folder}"' for folder in quoted)}


@contextlib.contextmanager
def _as_file(data: bytes | None) -> Iterator[IO[bytes] | int]:
    if data is None:
        yield subprocess.DEVNULL
        return
    with tempfile.TemporaryFile() as file:
        file.write(data)
        file.seek(0)
        yield file
