"""Runs the controller's pip. pip counts the packages that a layer inherits, which uv does not."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...base.files import digest, read_json, remove
from ...base.secret_values import secrets_in_requirements
from ...base.text import listed
from ...model.requirements import normal_name, package_of
from ...model.vocabulary import Reason
from ...protocol.layout import PIP_FOLDER
from ..errors import UnusableTree, raise_if_disk_was_full
from ..job.commands import FinishedCommand
from ..job.context import JobContext
from ..job.interpreter import Interpreter
from ..job.output import Listener
from ..workspace import installed

MAX_REASON_LINES = 25
# Whatever the user's pip.conf says, nothing is installed outside the layer.
_INTO_THE_LAYER = '--no-user --target= --root=/ --prefix="${VIRTUAL_ENV:?}"'
_QUIETLY = ["--no-input", "--disable-pip-version-check", "--progress-bar=off"]
_LOGIN = re.compile(r"(\w+://)([^/\s]+@)([^/\s]+)")
_OWN_FILE = re.compile(r" \(from (-r|line \d+ of) .*/scratch/\w+\.txt( \(line \d+\))?\)")
_REASON = re.compile(r"^\s*(ERROR|error):|^WARNING: Retrying \(Retry\(total=0", re.MULTILINE)


class Package(NamedTuple):
    """One that the resolver has chosen."""

    name: str
    version: str
    line: str  # installs it, with the credentials that that takes
    content: str  # a hash that tells it from another with the same version
    is_a_wheel: bool


class Resolution(NamedTuple):
    packages: dict[str, Package]  # by name; none that the Python has already
    needs_of_projects: list[str]  # the requirements of the tree's own projects


class Call(NamedTuple):
    command: str
    env: dict[str, str]  # holds the lines with URLs, so that no file or argument has a password


class Pip:
    """What fails raises UnusableTree, with pip's reason."""

    def __init__(self, context: JobContext) -> None:
        self._context = context
        self.wheels = context.work_folder.wheels
        self.folder = self.wheels / PIP_FOLDER
        self._scratch = context.folder.scratch

    def call(
        self, lines: list[str], flags: list[str], constraints: list[str] | None = None
    ) -> Call:
        """`pip install`, for whichever Python is then $CONSOLE_PYTHON."""
        env: dict[str, str] = {}
        words = [str(self.folder / "pip/__pip-runner__.py"), "install", *_QUIETLY, *flags]
        words += ["--no-warn-script-location", "--no-warn-conflicts"]
        words += ["--find-links", self.wheels.as_uri()]
        for option, given in (("--requirement", lines), ("--constraint", constraints or [])):
            written = []
            for line in map(os.path.expandvars, given):
                if "://" in line:
                    self._context.journal.secrets.add(secrets_in_requirements(line))
                    name = f"CONSOLE_LINE_{len(env)}"
                    env[name], line = line, f"${{{name}}}"
                written.append(f"{line}\n")
            file = self._scratch / f"{option[2:]}s.txt"
            file.write_text("".join(written), encoding="utf-8-sig")
            words += [option, str(file)]
        return Call(f'"$CONSOLE_PYTHON" {shlex.join(words)} {_INTO_THE_LAYER}', env)

    def _run(
        self, call: Call, python: Interpreter, cwd: Path, listener: Listener | None = None
    ) -> FinishedCommand:
        done = self._context.commands.run(
            call.command,
            label="packages",
            cwd=cwd,
            env=python.activated({**os.environ, **call.env, "PYTHONUNBUFFERED": "1"}),
            seconds=self._context.job.host.environment.build_timeout,
            listener=listener,
        )
        raise_if_disk_was_full(done.output, self._scratch)
        return done

    def resolve(
        self,
        python: Interpreter,
        cwd: Path,
        lines: list[str],
        flags: list[str],
        constraints: list[str],
    ) -> Resolution:
        """Installs nothing. `cwd` is a copy of the tree, if the lines need one."""
        report = self._scratch / "report.json"
        call = self.call(lines, [*flags, "--dry-run", f"--report={report}"], constraints)
        said: list[str] = []  # the output's end may be all that is kept of a long search
        done = self._run(call, python, cwd, said.append)
        output = "\n".join(said)
        require_success(done, re.findall(r"looking at multiple versions of (\S+)", output))
        for warning in re.findall(r"WARNING: (.* does not provide the extra .*)", output):
            self._context.journal.notice(f"`packages`: {warning}.")
        entries = (read_json(report) or {}).get("install", [])
        remove(report)  # a URL in it may hold a token
        found = Resolution({}, [])
        for entry in entries:
            source = entry["download_info"]
            if "dir_info" in source and _path_of(source).is_relative_to(cwd.resolve()):
                found.needs_of_projects.extend(entry["metadata"].get("requires_dist", []))
            else:
                package = _package(entry, lines)
                found.packages[package.name] = package
        return found

    def install(
        self,
        python: Interpreter,
        cwd: Path,
        packages: list[Package],
        options: list[str],
        flags: list[str],
    ) -> None:
        """Exactly these. It never looks at the host's copies, and so never removes one."""
        lines = [*options, *(package.line for package in packages)]
        flags = ["--no-deps", "--ignore-installed", *of_builds(flags)]
        if not all(package.is_a_wheel for package in packages):
            flags.append("--no-cache-dir")  # pip keeps a build whatever it was built with
        require_success(self._run(self.call(lines, flags), python, cwd))
        for note in python.layer_folders[0].glob("*/direct_url.json"):  # it has a URL's parameters
            note.write_text(self._context.journal.secrets.mask_exactly(note.read_text()))

    def releases(self, python: Interpreter, cwd: Path, name: str, options: list[str]) -> list[str]:
        """Oldest first. `pip index` reads no options from a file, but a refusal lists them too."""
        errors = self._scratch / "releases.txt"
        call = self.call([*options, f"{name}===none"], ["--dry-run", "--pre"])
        call = call._replace(command=f"{call.command} 2>{shlex.quote(str(errors))}")
        done = self._run(call, python, cwd)
        said = errors.read_text(errors="replace")
        found = re.search(r"\(from versions: (\d.*)\)", said)
        if not found or "total=0" in said:  # half a list could name the wrong release
            said = self._context.journal.secrets.mask(said).replace("===none", "")
            require_success(done._replace(code=done.code or 1, output=said))
        return found[1].split(", ") if found else []


def of_builds(flags: list[str]) -> list[str]:
    """Those that still bear on packages which are chosen already."""
    return [flag for flag in flags if flag == "--no-build-isolation"]


def lacks_build_tools(output: str) -> bool:
    return bool(re.search(r"Installing (build|backend) dependencies: .* 'error'", output))


def require_success(done: FinishedCommand, in_conflict: Sequence[str] = ()) -> None:
    """`in_conflict` are the packages of which pip has tried one version after another."""
    if done.ok:
        return
    first = _REASON.search(done.output)
    lines = _OWN_FILE.sub("", done.output[first.start() if first else 0 :]).splitlines()
    reason = "\n".join([line for line in lines if line.strip()][-MAX_REASON_LINES:])
    if in_conflict and "ResolutionImpossible" not in reason:
        names = listed(list(dict.fromkeys(in_conflict)), 5)
        reason += f"\nThe cause is likely a conflict with what these ask for: {names}."
    elif re.search(r"Failed to build '(?!file:)", reason):
        reason += "\nWith the line `--prefer-binary`, pip takes an older wheel in place of sources."
    if "The user requested" in reason:
        reason += "\n“The user” is `packages`, with the files that it names."
    raise UnusableTree(
        Reason.SETUP_FAILED, f"`packages` could not be installed: pip {done.how}\n{reason}"
    )


def _path_of(source: dict[str, Any]) -> Path:
    from urllib.parse import unquote

    return Path(unquote(source["url"].removeprefix("file://"))).resolve()


def _package(entry: dict[str, Any], lines: list[str]) -> Package:
    """From pip's report."""
    name, version = normal_name(entry["metadata"]["name"]), entry["metadata"]["version"]
    source = entry["download_info"]
    line = f"{name}=={version}"
    content = digest(source.get("archive_info") or source)
    if "dir_info" in source:  # outside the tree
        content = digest(source, installed.state_of_path(_path_of(source)))
        start = ["--editable"] if source["dir_info"].get("editable") else []
        line = shlex.join([*start, source["url"]])
    elif entry["is_direct"]:
        line = f"{name} @ {_url_of(source, lines)}"
    for written in lines:
        if package_of(written) == name and " --" in written:  # its hashes, or its build's settings
            line += written[written.index(" --") :]
    is_a_wheel = source["url"].partition("?")[0].endswith(".whl")
    settings = "" if is_a_wheel else line.partition(" --")[2]
    return Package(name, version, line, digest(content, settings), is_a_wheel)


def _url_of(source: dict[str, Any], lines: list[str]) -> str:
    """The report leaves the login out."""
    url: str = source["url"]
    for scheme, login, site in _LOGIN.findall(os.path.expandvars("\n".join(lines))):
        if url.startswith(f"{scheme}{site}/"):
            url = url.replace(scheme, scheme + login, 1)
    if vcs := source.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    return url + (f"#subdirectory={source['subdirectory']}" if "subdirectory" in source else "")
