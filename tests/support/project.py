"""A git repository, a recipe for it, and the installed command to run it with."""

import contextlib
import io
import json
import os
import re
import signal
import subprocess
import sys
import textwrap
import threading
import time
from pathlib import Path
from unittest import mock

from console import home
from console.cli.main import run_command
from console.run.control.driver import Driver
from tests.support.library import python_with_only_pytest, upload_to

CONSOLE = str(Path(sys.executable).with_name("console"))
OTHER_PYTHON = os.environ.get("CONSOLE_TEST_PYTHON")
HOST_PYTHON = OTHER_PYTHON or python_with_only_pytest()
PYTHON_WITH_PLUGINS = OTHER_PYTHON or sys.executable
GIT_SETTINGS = [
    *("user.name=Test", "user.email=test@example.org"),
    *("protocol.file.allow=always", "maintenance.auto=false"),
]

BROKEN = "def area(w, h):\n    return w + h\n"
MENDED = (
    "def area(w, h):\n    return w * h\n"  # of the same size, so that a stale .pyc would hide it
)
CHECK = "import shapes\n\ndef test_area():\n    assert shapes.area(2, 5) == 10\n"
TEST_FILE = "tests/test_shapes.py"
AREA = f"{TEST_FILE}::test_area"
FIX = '[[patch]]\nbranch = "fix"\n'

# Gives a project's tests a memory that outlives their process and their tree.
MEMO = """
import os, pathlib
HOME = pathlib.Path(os.environ["MEMO"])

def count(name):
    with open(HOME / name, "ab") as file:
        file.write(b"x")
        return file.tell()
"""


def item(*tests, runs=1, more=""):
    return f'[[item]]\nname = "bug"\ntests = {json.dumps(tests or [AREA])}\nruns = {runs}\n{more}\n'


def unconfirmed(*tests, more=""):
    """An item whose before side does not run again, which spares a third of its starts."""
    return item(*tests, more=f"confirm = false\n{more}")


def called(runs=1, more=""):
    """An item that calls the test's function, without the cost of starting pytest."""
    code = "import sys; sys.path[0] = 'tests'; import test_shapes; test_shapes.test_area()"
    command = json.dumps(f'python -c "{code}"')
    return f'[[item]]\nname = "bug"\ncommand = {command}\nruns = {runs}\n{more}\n'


def write(root, files):
    for name, content in files.items():
        path = root / name
        if content is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(
                content if isinstance(content, bytes) else textwrap.dedent(content).encode()
            )


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.03)
    return value


@contextlib.contextmanager
def _time_limit(seconds):
    def give_up(*_):
        raise SystemExit(f"the command took more than {seconds} s")

    earlier = signal.signal(signal.SIGALRM, give_up)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, earlier)


def is_alive(pid):
    state = subprocess.run(
        ["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True
    ).stdout.strip()
    return bool(state) and not state.startswith("Z")


def kill(pids):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


class Outcome:
    def __init__(self, done, summary):
        self.code, self.markdown, self.stderr, self.json = (
            done.returncode,
            done.stdout,
            done.stderr,
            summary,
        )

    @property
    def item(self):
        return self.json["items"][0]

    @property
    def verdict(self):
        return self.item["outcome"], self.item["reason"]

    @property
    def test(self):
        return self.item["tests"][0]

    @property
    def tests(self):
        return {test["id"].partition("::")[2] or test["id"]: test for test in self.item["tests"]}

    @property
    def classes(self):
        return {
            change["id"].rpartition("::")[2]: change["class"]
            for change in self.json["sweeps"][0]["changes"]
        }


class Project:
    tries_upload = False  # also on a local host, whose work folder is otherwise made in advance

    def __init__(self, root, python=HOST_PYTHON):
        self.root, self.repo, self.memo, self.home = (
            root,
            root / "repo",
            root / "memo",
            root / "home",
        )
        self.python = python
        for folder in (self.repo, self.memo):
            folder.mkdir(parents=True)
        self.env = {
            key: value
            for key, value in os.environ.items()
            if not key.startswith(("PYTEST_", "GIT_", "SSH_"))
        }
        self.env |= {
            "CONSOLE_HOME": str(self.home),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "PYTHONDONTWRITEBYTECODE": "",
        }
        self.env["GIT_CONFIG_NOSYSTEM"] = "1"
        self.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        self.init(self.repo)

    def init(self, folder):
        """git 2.25 has no `init -b`."""
        self.git("init", "-q", "--template=", cwd=folder)
        write(folder, {".git/HEAD": "ref: refs/heads/main\n", ".git/info/exclude": ""})

    def git(self, *arguments, cwd=None):
        options = [word for setting in GIT_SETTINGS for word in ("-c", setting)]
        command = ["git", *options, *map(str, arguments)]
        return subprocess.check_output(command, cwd=cwd or self.repo, env=self.env).decode().strip()

    def commit(self, files, message="A change"):
        write(self.repo, files)
        self.git("add", "-A")
        said = self.git("-c", "core.abbrev=40", "commit", "--allow-empty", "-m", message)
        return re.search(r" ([0-9a-f]{40,})\]", said)[1]

    def branch(self, name, *commits, start="main"):
        self.git("checkout", "-q", "-B", name, start)
        tips = [self.commit(files, f"Work on {name}") for files in commits]
        self.git("checkout", "-q", "main")
        return tips[-1]

    def with_bug(self, base=None, fix=None):
        """A failing test on main, and the branch `fix`."""
        files = {"shapes.py": BROKEN, TEST_FILE: CHECK, "memo.py": MEMO} | (base or {})
        self.base = self.commit(
            {name: text for name, text in files.items() if text is not None}, "The base"
        )
        self.branch("fix", fix or {"shapes.py": MENDED})
        return self

    def export(self, name, *arguments):
        (self.root / name).write_text(self.git(*arguments) + "\n")

    def host(self, name, keys=""):
        defaults = {
            "ssh": "local",
            "python": self.python,
            "workdir": f"{self.root}/work dir",
            "lock_dir": f"{self.root}/locks",
        }
        lines = [
            f"{key} = {json.dumps(str(value))}"
            for key, value in defaults.items()
            if f"\n{key} =" not in "\n" + keys
        ]
        if not (self.tries_upload or "ssh =" in keys or "workdir =" in keys):
            upload_to(Path(defaults["workdir"]), HOST_PYTHON)
        variables = f'env.MEMO = "{self.memo}"\nenv.PYTEST_DISABLE_PLUGIN_AUTOLOAD = "1"'
        return "\n".join([f"[host.{name}]", *lines, variables, keys, ""])

    def save_host(self, name, keys=""):
        write(self.home, {"hosts.toml": self.host(name, keys)})

    def recipe(self, body=None, host="", top="", hosts=None, name="recipe.toml"):
        hosts = hosts or {"box": host}
        repo = "" if "repo =" in top or "folder =" in top else 'repo = "repo"\n'
        tables = "".join(self.host(*pair) for pair in hosts.items())
        body = FIX + item() if body is None else body
        text = f"{repo}hosts = {json.dumps(list(hosts))}\n{top}\n{body}\n{tables}"
        (self.root / name).write_text(text)
        return self.root / name

    def in_a_process(self, *arguments, cwd=None, stdin="", timeout=280):
        """For what only a process of its own shows, such as its imports or its descriptors."""
        return subprocess.run(
            [CONSOLE, *map(str, arguments)],
            cwd=cwd or self.root,
            env=self.env,
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
        )

    def console(self, *arguments, cwd=None, stdin="", timeout=280):
        """In this process, which spares Python's start."""
        arguments = list(map(str, arguments))
        streams = {
            name: io.TextIOWrapper(
                io.BytesIO(text.encode()), "utf-8", "replace", write_through=True
            )
            for name, text in (("stdin", stdin), ("stdout", ""), ("stderr", ""))
        }
        with (
            mock.patch.dict(os.environ, self.env, clear=True),
            mock.patch.multiple(sys, **streams, argv=["console", *arguments]),
            contextlib.chdir(cwd or self.root),
            _time_limit(timeout),
        ):
            code = int(run_command(arguments))
        for thread in threading.enumerate():  # the end of a process would release their locks
            if isinstance(thread, Driver):
                thread.join(5)
        home.let_go()
        out, err = (streams[name].buffer.getvalue() for name in ("stdout", "stderr"))
        texts = (data.decode(errors="replace") for data in (out, err))
        return subprocess.CompletedProcess(arguments, code, *texts)

    def start(self, *arguments):
        return subprocess.Popen(
            [CONSOLE, *arguments],
            cwd=self.root,
            env=self.env,
            text=True,
            start_new_session=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def summarised(self, *arguments, **options):
        summary = self.root / "summary.json"
        summary.unlink(missing_ok=True)
        done = self.console(*arguments, "--json", summary, **options)
        assert "Traceback (most recent call last)" not in "\n".join(
            line for line in done.stderr.splitlines() if not line.startswith("[")
        ), done.stderr
        return Outcome(done, json.loads(summary.read_text()) if summary.exists() else None)

    def run(self, body=None, *flags, **recipe):
        return self.summarised("run", self.recipe(body, **recipe).name, *flags)

    def count(self, name):
        return len((self.memo / name).read_bytes()) if (self.memo / name).exists() else 0

    def end_processes(self):
        """Those of its jobs, which all have its `MEMO`. A worker's guard would start it again."""

        def is_own(folder):
            with contextlib.suppress(OSError):
                return f"MEMO={self.memo}\0".encode() in (folder / "environ").read_bytes()

        while pids := [int(own.name) for own in filter(is_own, Path("/proc").glob("[0-9]*"))]:
            kill(pids)

    def worker_pids(self):
        """The guard and the worker of this project's jobs."""
        listing = subprocess.run(
            ["ps", "-eww", "-o", "pid=,args="], capture_output=True, text=True
        ).stdout
        return [
            int(line.split()[0])
            for line in listing.splitlines()
            if ".worker.main " in line and str(self.root) in line
        ]


def rivals(project, branches, body, **recipe):
    """Tries each branch as a patch. Returns the run, and each one's reason or outcome and flags."""
    for name, files in branches.items():
        project.branch(name, files)
    patches = "".join(f'[[patch]]\nbranch = "{name}"\n' for name in branches)
    done = project.run(patches + body, **recipe)
    return done, {
        entry["patch"]: (entry["reason"] or entry["outcome"], *entry["flags"])
        for entry in done.json["items"]
    }


def with_plugins(*modules):
    """The suite loads no plugin by itself, since each would slow every start of pytest."""
    return f'python = "{PYTHON_WITH_PLUGINS}"\nenv.PYTEST_PLUGINS = "{",".join(modules)}"\n'


def over(sshd_config):
    return f'ssh = "gpu"\nssh_config = "{sshd_config}"\n'
