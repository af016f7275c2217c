"""The bash that sets a host's environment up and starts Python in it."""

import functools
import hashlib
import json
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

from console.base.secrets import Secrets
from console.hosts import containers
from console.hosts.containers import quote_path
from console.model.job import Host
from console.protocol import entry
from console.protocol.entry import RUN_SCRIPT, SCRIPT_VARIABLE, SETUP_FAILED
from console.protocol.layout import ROOT_NAME, JobFolder
from console.schedulers.scheduler import Queue
from console.schedulers.table import queue_of

# Lines by which the boot script tells the controller how it is doing.
READY = "patch-console agent: ready"
NEEDS_CODE = "patch-console agent: empty"
VARIABLE = "patch-console variable: "  # after `activate` fails, so that its words can be masked

# Python 2 must be able to parse this, to say that it is too old.
_BOOT = f"""
import gc, glob, json, os, sys
def fail(why):
    sys.stderr.write("\\n{SETUP_FAILED} " + why + "\\n")
    sys.exit(1)
if sys.version_info < (3, 9):
    version = sys.version.split()[0]
    fail(sys.executable + " is Python " + version + ". Point `python` at 3.9 or later.")
root = os.path.join(os.path.abspath(os.path.expanduser(sys.argv[1])), "{ROOT_NAME}")
library = os.path.join(os.path.realpath(root), "lib", sys.argv[2])
try:
    for folder in (os.path.dirname(root), root):
        os.makedirs(folder, 0o700, True)
    if os.stat(root).st_uid != os.getuid():
        fail(root + " belongs to another user. Choose another `workdir`.")
    here = os.path.isdir(library)
    os.write(1, b"\\n{READY}\\n" if here else b"\\n{NEEDS_CODE}\\n")
    if not here:
        import shutil, tempfile
        files = json.loads(sys.stdin.buffer.readline())
        os.makedirs(os.path.dirname(library), 0o700, True)
        draft = tempfile.mkdtemp(dir=os.path.dirname(library))
        try:
            for name, text in files.items():
                os.makedirs(os.path.dirname(os.path.join(draft, name)), 0o700, True)
                with open(os.path.join(draft, name), "wb") as file:
                    file.write(text.encode())
            os.rename(draft, library)
        except OSError:
            shutil.rmtree(draft)
            if not os.path.isdir(library):  # another agent may have been quicker
                raise
        if sys.dont_write_bytecode:
            import compileall
            compileall.compile_dir(library, quiet=2)
        os.write(1, b"{READY}\\n")
    # On a full disk, Python keeps bytecode that ends with the last block it could write.
    for path in glob.glob(os.path.join(glob.escape(library), "**", "*.pyc"), recursive=True):
        try:
            if os.path.getsize(path) % 512 == 0:
                os.remove(path)
        except FileNotFoundError:
            pass
except OSError as error:
    fail(str(error) + ". Check `workdir` and the free space there.")
sys.path[:] = [library] + [path for path in sys.path if path]
gc.disable()
from {entry.Program.AGENT} import main
gc.enable()
del sys.path[0]
main()
"""
# A shell that is not interactive has not loaded conda's hook.
_LOAD_CONDA = """
if [ "$(type -t conda)" != function ]; then
  for conda in "$CONDA_EXE" "$(type -P conda)" \\
      {~,/opt}/{miniforge3,miniconda3,anaconda3,conda}/bin/conda; do
    [ -x "$conda" ] && eval "$("$conda" shell.bash hook)" && break
  done
fi
"""


class Library(NamedTuple):
    """The code that travels. A host keeps each version in a folder named by its hash."""

    hash: str
    files: bytes  # one line of JSON


@functools.cache
def library() -> Library:
    root = Path(__file__).parents[1]
    files = {f"{entry.PACKAGE_ON_HOST}/__init__.py": ""}
    for package in entry.TRAVELLING_PACKAGES:
        for path in sorted((root / package).rglob("*.py")):
            name = f"{entry.PACKAGE_ON_HOST}/{path.relative_to(root)}"
            files[name] = path.read_text(encoding="utf-8")
    line = json.dumps(files).encode() + b"\n"
    return Library(hash=hashlib.sha256(line).hexdigest()[:16], files=line)


def _exports(host: Host) -> list[str]:
    return [f"export {name}={shlex.quote(value)}" for name, value in host.environment.env.items()]


def _require(program: str, complaint: str) -> str:
    return f'type -P {program} >/dev/null || {{ echo "{SETUP_FAILED} {complaint}" >&2; exit 1; }}'


def _run_activate(host: Host, tells_variables: bool) -> list[str]:
    """No `set -eu`, since vendors' scripts break under it. A trap ends it at a failing line."""
    with_status = host.environment.activate + "\nconsole_status=$?"
    complaint = f"{SETUP_FAILED} activate failed. Try its commands in bash on the host."
    tell = f'; env | sed "s/^/{VARIABLE}/" >&19' if tells_variables else ""
    lines = [
        "exec 19>&1",
        _LOAD_CONDA if "conda " in host.environment.activate else "",
        "console_before=$(export -p)",
        f"trap 'echo \"{complaint}\" >&2{tell}' EXIT",
        "trap '[ ${#BASH_SOURCE[@]} -gt 0 ] || exit 1' ERR",  # but not within a sourced file
        f"eval {shlex.quote(with_status)} </dev/null >&2",
        '[ "$console_status" = 0 ] || exit 1',
        "trap - ERR EXIT; set +eu; exec 19>&-",
        # A hash of what it did, so that a build is made anew when that changes.
        'export CONSOLE_ACTIVATED=$({ echo "$console_before"; export -p; }'
        " | sort | uniq -u | cksum)",
    ]
    # `env` wins, unless `activate` has only added to it.
    for name, value in host.environment.env.items():
        quoted = shlex.quote(value)
        lines.append(f'[[ "${name}" == *{quoted}* ]] || export {name}={quoted}')
    return lines


def _activation(host: Host, tells_variables: bool = False) -> str:
    """Leaves the interpreter in $console_python. Only the link may be told the variables."""
    lines = _exports(host)
    if host.environment.activate:
        lines += _run_activate(host, tells_variables)
    lines.append(f"console_python={quote_path(host.environment.python or 'python3')}")
    chooses_python = host.environment.python or host.environment.activate
    if host.machine.shares_our_python and not (chooses_python or host.environment.packages):
        has_pytest = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('pytest'))"
        take_own = f"console_python={shlex.quote(sys.executable)}"
        lines.append(
            f"python3 -c {shlex.quote(has_pytest)} </dev/null 2>/dev/null || "
            f"{{ {take_own}; export {entry.OWN_PYTHON_VARIABLE}=1; }}"
        )
    # The console adds nothing to an image.
    for_git = (
        "Use an image that has it." if host.machine.image else "Install it, or load it in activate."
    )
    lines += [
        # `python` in a build or a script should be the interpreter that the recipe names.
        'if [[ "$console_python" == /* && ":$PATH:" != *":${console_python%/*}:"* ]]; then',
        '  PATH="${console_python%/*}:$PATH"',
        "fi",
        _require('"$console_python"', "there is no $console_python. Set python or activate."),
        _require("git", f"there is no git. {for_git}"),
    ]
    return "\n".join(lines)


def _group(*lines: str) -> str:
    """Bash reads all of a group before it runs any, and leaves the rest of its input to Python."""
    return "{\n" + "\n".join(lines) + "\nexit\n}\n"


def agent_script(host: Host, may_pull: bool) -> str:
    is_in_container = containers.is_run_by_engine(host) and not queue_of(host)
    workdir = '"$CONSOLE_WORKDIR"' if is_in_container else shlex.quote(host.machine.workdir)
    start = f'exec "$console_python" -X utf8 -c {shlex.quote(_BOOT)} {workdir} {library().hash}'
    if queue := queue_of(host):
        return _group(*_login_host_activation(host, queue), start)
    script = _group(_activation(host, tells_variables=True), start)
    if is_wrapped(host):
        return _group(_wrapped_bash(host, "-s", may_pull)) + script
    return script


def is_wrapped(host: Host) -> bool:
    return bool(host.machine.wrap) or containers.is_run_by_engine(host)


def _wrapped_bash(host: Host, arguments: str, may_pull: bool = True) -> str:
    if containers.is_run_by_engine(host):
        return containers.bash_in_image(host, arguments, may_pull)
    return f"{host.machine.wrap} bash {arguments}"


def _login_host_activation(host: Host, queue: type[Queue]) -> list[str]:
    """A queued job inherits this environment, and `activate` may fail on a login host.

    So only what the queue's own commands need is taken from `activate`, unless there is no Python
    or git without it.
    """
    has_python = "python3 -c 'import sys; sys.exit(sys.version_info < (3, 9))' </dev/null"
    take_queue_settings = f"""
        eval "$(
          exec 2>/dev/null
          before=$(type -P {queue.submit_program})
          eval "$console_activate"
          export -p | grep -E '^declare -x ({"|".join(queue.submit_variables)})_'
          after=$(type -P {queue.submit_program})
          [ "$after" = "$before" ] || printf 'PATH=%q:$PATH' "${{after%/*}}"
        )"
        """
    return [
        f"console_activate={shlex.quote(_activation(host))}",
        f"if {{ {has_python} && type -P git; }} >/dev/null 2>&1; then",
        *_exports(host),
        take_queue_settings if host.environment.activate else "",
        "console_python=python3",
        'else eval "$console_activate"; fi',
    ]


def program_script(
    host: Host, library_folder: str, secrets: Secrets, program: entry.Program, *arguments: str
) -> str:
    """Activates, and then becomes one of the uploaded programs."""
    words = shlex.join(entry.python_arguments(library_folder, program, *arguments))
    return _group(
        _activation(host),
        f"export {entry.SECRETS_VARIABLE}={shlex.quote(json.dumps(secrets.by_mask))}",
        f'exec "$console_python" {words}',
    )


def _fed(script: str, command: str) -> str:
    """printf is built in, so the script's secrets never show in the list of processes."""
    return f"printf %s {shlex.quote(script)} | {command}"


def batch_script(host: Host, script: str) -> str:
    """What a queue runs on a node."""
    return f"#!/usr/bin/env bash\n{_fed(script, _group(_wrapped_bash(host, '-s')))}"


def detached_script(host: Host, script: str, folder: JobFolder) -> str:
    """The wrapper itself must outlive the connection: `docker run` ends with its client."""
    wrapped = _wrapped_bash(host, "-s")
    if containers.is_run_by_engine(host):  # the folder has the same path outside
        wrapped = containers.telling_failure(wrapped, folder.worker_log)
    start = f"$(type -P setsid) nohup bash -c '{RUN_SCRIPT}' >/dev/null 2>&1 &"
    return _group(
        f"export {SCRIPT_VARIABLE}={shlex.quote(wrapped)}", _fed(script, start), "sleep 0.2"
    )


def interactive_script(host: Host, script: str) -> str:
    """Bash reads it from a pipe. Standard input is the terminal, so `script` comes another way."""
    queue = queue_of(host)
    options = host.machine.scheduler_options[queue.key] if queue else []
    on_a_node = queue.interactive_command(options) if queue else ""
    if containers.is_run_by_engine(host) and not queue:  # an engine would store a variable
        feed = f'mkfifo -m 600 "$0.in"; printf %s {shlex.quote(script)} >"$0.in" &'
        return _group(feed, containers.bash_in_image(host, '"$0.in"'))
    run = f"-c '{RUN_SCRIPT}'"
    if containers.is_run_by_engine(host):
        start = containers.bash_in_image(host, run, step=on_a_node)
    else:
        start = f"exec {on_a_node} {host.machine.wrap if queue else ''} bash {run}"
    return f"export {SCRIPT_VARIABLE}={shlex.quote(script)}\n{start}\n"
