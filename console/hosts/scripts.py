"""The bash that sets a host's environment up and starts Python in it."""

import functools
import hashlib
import json
import shlex
import sys
from pathlib import Path

from console.evidence.job import Host
from console.worker.entry import STARTER
from console.worker.layout import ROOT_NAME

PACKAGE = "_patch_console"
READY = "patch-console agent:"
FAILED = "patch-console setup failed:"

# Python 2 must be able to parse this, to say that it is too old.
_BOOT = f"""
import json, os, sys
def fail(why):
    sys.stderr.write("\\n{FAILED} " + why + "\\n")
    sys.exit(1)
if sys.version_info < (3, 9):
    fail(sys.executable + " is Python " + sys.version.split()[0] + ". Point `python` at 3.9 or later.")
root = os.path.join(os.path.abspath(os.path.expanduser(sys.argv[1])), "{ROOT_NAME}")
library = os.path.join(os.path.realpath(root), "lib", sys.argv[2])
try:
    for folder in (os.path.dirname(root), root):
        os.makedirs(folder, 0o700, True)
    if os.stat(root).st_uid != os.getuid():
        fail(root + " belongs to another user. Choose another `workdir`.")
    here = os.path.isdir(library)
    os.write(1, ("\\n{READY} " + ("ready" if here else "empty") + "\\n").encode())
    if not here:
        import shutil, tempfile
        files = json.loads(sys.stdin.buffer.readline())
        os.makedirs(os.path.dirname(library), 0o700, True)
        draft = tempfile.mkdtemp(dir=os.path.dirname(library))
        for name, text in files.items():
            os.makedirs(os.path.dirname(os.path.join(draft, name)), 0o700, True)
            with open(os.path.join(draft, name), "wb") as file:
                file.write(text.encode())
        try:
            os.rename(draft, library)
        except OSError:
            shutil.rmtree(draft)
        if sys.dont_write_bytecode:
            import compileall
            compileall.compile_dir(library, quiet=2)
        os.write(1, b"{READY} ready\\n")
except OSError as error:
    fail(str(error) + ". Check `workdir` and the free space there.")
sys.path[:] = [library] + [path for path in sys.path if path]
from {PACKAGE}.worker.agent import main
del sys.path[0]
main()
"""
_LOAD_CONDA = """
if [ "$(type -t conda)" != function ]; then  # a shell that is not interactive has not loaded conda's hook
  for conda in "$CONDA_EXE" "$(type -P conda)" {~,/opt}/{miniforge3,miniconda3,anaconda3,conda}/bin/conda; do
    [ -x "$conda" ] && eval "$("$conda" shell.bash hook)" && break
  done
fi
"""
_TAKE_SLURM = """
eval "$(
  exec 2>/dev/null
  before=$(type -P sbatch)
  eval "$console_activate"
  export -p | grep -E '^declare -x (SLURM|SBATCH)_'
  after=$(type -P sbatch)
  [ "$after" = "$before" ] || printf 'PATH=%q:$PATH' "${after%/*}"
)"
"""


@functools.cache
def library() -> tuple[str, bytes]:
    """The code that travels: its hash, and its files as one line."""
    package = Path(__file__).parents[1]
    paths = sorted(path for name in ("evidence", "worker") for path in (package / name).rglob("*.py"))
    files = {f"{PACKAGE}/{path.relative_to(package)}": path.read_text(encoding="utf-8") for path in paths}
    line = json.dumps({f"{PACKAGE}/__init__.py": "", **files}).encode() + b"\n"
    return hashlib.sha256(line).hexdigest()[:16], line


def _path(path: str) -> str:
    return "~/" + shlex.quote(path[2:]) if path.startswith("~/") else shlex.quote(path)


def _exports(host: Host) -> list[str]:
    return [f"export {name}={shlex.quote(value)}" for name, value in host.env.items()]


def _require(program: str, complaint: str) -> str:
    return f'type -P {program} >/dev/null || {{ echo "{FAILED} {complaint}" >&2; exit 1; }}'


def _activation(host: Host) -> str:
    """Leaves the interpreter in $console_python. No `set -eu`: vendors' scripts break under it."""
    lines = _exports(host)
    if host.activate:
        lines += [
            _LOAD_CONDA if "conda " in host.activate else "",
            "console_before=$(export -p)",
            f"trap 'echo \"{FAILED} activate failed. Try its commands in bash on the host.\" >&2' EXIT",
            "trap '[ ${#BASH_SOURCE[@]} -gt 0 ] || exit 1' ERR",
            f"eval {shlex.quote(host.activate + chr(10) + 'console_status=$?')} </dev/null >&2",
            '[ "$console_status" = 0 ] || exit 1',
            "trap - ERR EXIT; set +eu",
            """export CONSOLE_ACTIVATED=$({ echo "$console_before"; export -p; } | sort | uniq -u | cksum)""",
            # `env` wins, unless `activate` has only added to it.
            *(f'[[ "${n}" == *{shlex.quote(v)}* ]] || export {n}={shlex.quote(v)}' for n, v in host.env.items()),
        ]
    lines.append(f"console_python={_path(host.python or 'python3')}")
    if host.ssh == "local" and not (host.python or host.activate or host.wrap):
        has_pytest = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('pytest'))"
        lines.append(
            f"python3 -c {shlex.quote(has_pytest)} </dev/null 2>/dev/null || "
            f"{{ console_python={shlex.quote(sys.executable)}; export CONSOLE_OWN_PYTHON=1; }}"
        )
    lines += [
        # `python` in a build or a script should be the interpreter that the recipe names.
        'if [[ "$console_python" == /* && ":$PATH:" != *":${console_python%/*}:"* ]]; then',
        '  PATH="${console_python%/*}:$PATH"',
        "fi",
        _require('"$console_python"', "there is no $console_python. Set python or activate."),
        _require("git", "there is no git. Install it, or load it in activate."),
    ]
    return "\n".join(lines)


def _group(*lines: str) -> str:
    """Bash reads all of a group before it runs any, and leaves the rest of its input to Python."""
    return "{\n" + "\n".join(lines) + "\nexit\n}\n"


def _wrapped(host: Host, script: str) -> str:
    return _group(f"{host.wrap} bash -s") + script if host.wrap else script


def agent_script(host: Host) -> str:
    start = f'exec "$console_python" -c {shlex.quote(_BOOT)} {shlex.quote(host.workdir)} {library()[0]}'
    if host.slurm is None:
        return _wrapped(host, _group(_activation(host), start))
    # A job inherits this environment and activates for itself, and `activate` may fail on a login host.
    # So only what Slurm's commands need is taken from it, unless there is no Python or git without it.
    suffices = "python3 -c 'import sys; sys.exit(sys.version_info < (3, 9))' </dev/null && type -P git"
    return _group(
        f"console_activate={shlex.quote(_activation(host))}",
        f"if {{ {suffices}; }} >/dev/null 2>&1; then",
        *_exports(host),
        _TAKE_SLURM if host.activate else "",
        "console_python=python3",
        'else eval "$console_activate"; fi',
        start,
    )


def module_script(host: Host, folder: str, secrets: str, module: str, *arguments: str) -> str:
    """Activates, then becomes a module of the worker. `folder` is where the uploaded code lies."""
    words = shlex.join(["-c", STARTER, folder, f"{PACKAGE}.worker.{module}", *arguments])
    return _group(
        _activation(host), f"export CONSOLE_SECRETS={shlex.quote(secrets)}", f'exec "$console_python" {words}'
    )


def _fed(script: str, command: str) -> str:
    """printf is built in, so the script's secrets never show in the list of processes."""
    return f"printf %s {shlex.quote(script)} | {command}"


def batch_script(host: Host, script: str) -> str:
    return f"#!/usr/bin/env bash\n{_fed(script, f'{host.wrap} bash -s')}\n"


def detached_script(host: Host, script: str) -> str:
    """The wrapper itself must outlive the connection: `docker run` ends with its client."""
    start = f"$(type -P setsid) nohup bash -c {shlex.quote(host.wrap + ' bash -s')} >/dev/null 2>&1 &"
    return _group(_fed(script, start), "sleep 0.2")


def interactive_script(host: Host, script: str) -> str:
    """Standard input is the terminal here, so the script travels in a variable."""
    scheduler = shlex.join(["srun", *host.slurm]) + " $([ -t 0 ] && echo --pty)" if host.slurm is not None else ""
    run = """bash -c 'console_script=$CONSOLE_SCRIPT; unset CONSOLE_SCRIPT; eval "$console_script"'"""
    wrap = host.wrap if host.slurm is not None else ""
    return f"export CONSOLE_SCRIPT={shlex.quote(script)}\nexec {scheduler} {wrap} {run}\n"
