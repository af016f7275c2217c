"""Tries the settings on the host: installs, builds, collects, and finds all that is lacking."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

from console.authoring.settings.imports import Imports
from console.authoring.settings.survey import Survey
from console.base.text import counted, listed, plain
from console.model.file_kinds import is_test_module
from console.model.job import Host
from console.model.requirements import METADATA_FILES
from console.recipe.load import read_recipe
from console.recipe.model import Options
from console.run.planning.plan import Plan, command_line, make_plan
from console.run.store.state import JobState, RunState

MAX_ERRORS = 10
_NO_MODULE = r"No module named '(\w+)[.']"
# Well-known packages, by a module, an option or a fixture that each brings.
_PACKAGES = {
    "yaml": "pyyaml",
    "PIL": "pillow",
    "cv2": "opencv-python",
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "bs4": "beautifulsoup4",
    "dateutil": "python-dateutil",
    "attr": "attrs",
    "git": "gitpython",
    "z3": "z3-solver",
    "xdist": "pytest-xdist",
    "-n": "pytest-xdist",
    "--dist": "pytest-xdist",
    "--numprocesses": "pytest-xdist",
    "--cov": "pytest-cov",
    "--timeout": "pytest-timeout",
    "--reruns": "pytest-rerunfailures",
    "--benchmark": "pytest-benchmark",
    "--asyncio": "pytest-asyncio",
    "benchmark": "pytest-benchmark",
    "mocker": "pytest-mock",
    "snapshot": "syrupy",
}


class Lack(NamedTuple):
    what: str  # such as "the module yaml"
    line: str = ""  # of `packages`, if that is known to supply it


class Findings(NamedTuple):
    """On one host, with one variant."""

    tests: int = 0  # that pytest collects
    lacks: list[Lack] = []
    problems: list[str] = []  # all else, in the words of pytest, pip or the build

    @property
    def is_ready(self) -> bool:
        return bool(self.tests) and not (self.lacks or self.problems)


class Proof:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._imports = Imports(survey)
        self._tests = [p for p in survey.files if is_test_module(p) or p.endswith("conftest.py")]
        self._top_folders = {path.partition("/")[0] for path in self._tests}

    def plan(self, host: Host, root: Path, options: Options) -> Plan:
        script = Path(__file__).with_name("collect.py").read_text(encoding="utf-8")
        modules = " ".join(sorted(self._imports.outside_modules(self._tests)))
        words = shlex.join([*host.args, *self._folders(host), "--tb=short"])
        check = {
            "name": "collect",
            "command": f'cd {shlex.quote(host.cwd)} && "$CONSOLE_PYTHON" -c "$COLLECT" {words}',
            "env": {"COLLECT": script, "CONSOLE_MODULES": modules},
        }
        recipe = read_recipe({"title": f"Set up {host.name}", "check": [check]}, root, options)
        return make_plan(recipe, command_line(["setup", host.name], recipe))

    def _folders(self, host: Host) -> list[str]:
        """With no `testpaths`, pytest would also take any script that is named like a test."""
        configs = ("pytest.ini", "pytest.toml", *METADATA_FILES, "tox.ini")
        if host.cwd != "." or any("testpaths" in self._survey.text(name) for name in configs):
            return []
        if any(word.partition("/")[0] in self._top_folders for word in host.args):
            return []
        return sorted(self._top_folders & {"test", "tests"})

    def findings(self, state: RunState, job: JobState) -> Findings:
        [answer] = [one for one in state.judgement.answers if one.lane == job.job.host.lane]
        log = job.folder.output.read_text(errors="replace") if job.folder.output.exists() else ""
        output = "\n".join(line.partition("\t")[2] for line in log.splitlines())
        told: dict[str, list[str]] = {}
        output = plain(output)
        for what, words in re.findall(r"^setup found ([a-z ]+): ?(.*)", output, re.MULTILINE):
            told.setdefault(what, []).append(words)
        if not told:
            return Findings(
                problems=[answer.detail or "\n".join(output.splitlines()[-MAX_ERRORS:])]
            )
        errors = dict(error.split(": ", 1) for error in told.get("an error", []) if ": " in error)
        if "tests" not in told:  # a conftest.py or an option has stopped pytest
            errors["."] = "\n".join(
                output.rpartition("setup found")[2].splitlines()[1:][-MAX_ERRORS:]
            ).strip()
        tests = int(told.get("tests", ["0"])[0])
        # A submodule that could not be had looks like an absent package.
        own = self._imports.own_names.union(*(path.split("/") for path in job.job.unshipped))
        lacks = self._lacks(errors, told, own)
        problems = _other_errors(errors, own)
        if not (tests or lacks or problems):
            problems = ["pytest finds no tests. Set `cwd`, or name their folder in `args`."]
        return Findings(tests, lacks, problems)

    def _lacks(
        self, errors: dict[str, str], told: dict[str, list[str]], own: set[str]
    ) -> list[Lack]:
        """pytest stops at a file's first bad import, and at a bad option before any file."""
        paths = self._tests
        if all(place.endswith(".py") for place in errors):
            paths = [path for path in paths if f"/{path}".endswith(tuple(f"/{e}" for e in errors))]
        output = "\n".join(errors.values())
        modules = self._imports.outside_modules(paths) & set(
            told.get("absent modules", [""])[0].split()
        )
        modules = modules.union(re.findall(_NO_MODULE, output)) - own
        found = {f"the module {name}": _PACKAGES.get(name, name) for name in sorted(modules)}
        for name in told.get("absent fixtures", [""])[0].split():
            found[f"the fixture {name}"] = _PACKAGES.get(name, f"pytest-{name}")
        for options in re.findall(r"unrecognized arguments: (.*)", output):
            for option in re.findall(r"(?<!\S)(--[a-z]+|-[a-z])", options):
                found[f"the option {option}"] = _PACKAGES.get(option, f"pytest-{option[2:]}")
        required = re.findall(r"Missing required plugins: (.*)", output)
        for plugins in [*required, *told.get("absent plugins", [])]:
            found |= {f"the plugin {name}": name for name in plugins.split(", ")}
        return [Lack(what, self._line_for(name)) for what, name in found.items()]

    def _line_for(self, name: str) -> str:
        """A name that is only guessed could be a stranger's package."""
        return self._survey.line_for(name) or (name if name in _PACKAGES.values() else "")


def _other_errors(errors: dict[str, str], own: set[str]) -> list[str]:
    """Each once, with the files that it keeps from being collected."""
    places: dict[str, list[str]] = {}
    for place, error in errors.items():
        if not set(re.findall(_NO_MODULE, error)) - own:
            places.setdefault(error, []).append(place)
    told = [
        error if paths == ["."] else f"{listed(paths, 3)}: {error}"
        for error, paths in places.items()
    ]
    more = [f"and {counted(len(told) - MAX_ERRORS, 'more error')}"] * (len(told) > MAX_ERRORS)
    return told[:MAX_ERRORS] + more
