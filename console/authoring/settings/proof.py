"""Tries the settings on the host: installs, builds, collects, and finds all that is lacking."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

from console.authoring.settings.imports import Imports
from console.authoring.settings.survey import Survey
from console.base.text import counted, listed
from console.model.file_kinds import is_test_module
from console.model.job import Host
from console.model.vocabulary import Colour
from console.recipe.load import read_recipe
from console.recipe.model import Options
from console.run.planning.plan import Plan, command_line, make_plan
from console.run.store.state import JobState, RunState

MAX_ERRORS = 10
_NO_MODULE = r"No module named '(\w+)[.']"
_PRINT_ABSENT = (
    "import importlib.util, sys; "
    "print('Absent modules:', *(m for m in sys.argv[1:] if not importlib.util.find_spec(m)))"
)
# What `--setup-plan` prints for each test and fixture.
_PLAN_LINES = r"^ *(SETUP|TEARDOWN) +[SPMCF] |^ {8}[^ ]+::|^[.sxXE]*$"
# A test's own name for a package, or an option or a fixture that it brings.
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
        self._conftests = [path for path in survey.files if path.endswith("conftest.py")]
        self._tests = [*self._conftests, *filter(is_test_module, survey.files)]

    def plan(self, host: Host, root: Path, options: Options) -> Plan:
        """`--setup-plan` collects, and also looks for each test's fixtures. It runs none."""
        modules = sorted(self._imports.outside_modules(self._tests))
        words = ["--setup-plan", "--continue-on-collection-errors", "--tb=short", "--color=no"]
        command = [
            f"cd {shlex.quote(host.cwd)} || exit; set -o pipefail",
            f'"$CONSOLE_PYTHON" {shlex.join(["-c", _PRINT_ABSENT, *modules])}',
            f'"$CONSOLE_PYTHON" -m pytest {shlex.join([*host.args, *words, "--verbosity=0"])} -rE'
            f" 2>&1 | {{ grep -vE {shlex.quote(_PLAN_LINES)} || true; }}",
        ]
        check = {"name": "collect", "command": "\n".join(command)}
        recipe = read_recipe({"title": f"Set up {host.name}", "check": [check]}, root, options)
        return make_plan(recipe, command_line(["setup", host.name], recipe))

    def findings(self, state: RunState, job: JobState) -> Findings:
        [answer] = [one for one in state.judgement.answers if one.lane == job.job.host.lane]
        log = job.folder.output.read_text(errors="replace") if job.folder.output.exists() else ""
        output = "\n".join(line.partition("\t")[2] for line in log.splitlines())
        _, has_run, output = output.partition("Absent modules:")
        if not has_run:
            return Findings(problems=[answer.detail or answer.sentence])
        count = re.search(r"collected (\d+) item|\[(\d+) items?\]", output)
        tests = int(count[1] or count[2]) if count else 0
        lacks = self._lacks(output, has_collected=bool(count))
        problems = self._other_errors(output)
        if count and not (tests or lacks or problems):
            problems = ["pytest finds no tests. Set `cwd`, or name their folder in `args`."]
        elif not (lacks or problems or re.search(r"^=+ .* in [\d.]+s", output, re.MULTILINE)):
            is_green = answer.colour is Colour.GREEN
            problems = [] if is_green else ["\n".join(output.splitlines()[-MAX_ERRORS:])]
        return Findings(tests, lacks, problems)

    def _lacks(self, output: str, has_collected: bool) -> list[Lack]:
        """pytest stops at a file's first bad import, and at a bad option before any file."""
        absent = set(output.partition("\n")[0].split())
        broken = re.findall(r"^ERROR (\S+\.py)(?: |$)", output, re.MULTILINE)
        if not has_collected or re.search(r"^ERROR (?!\S+\.py)", output, re.MULTILINE):
            broken = self._tests
        paths = [
            path for path in self._tests if f"/{path}".endswith(tuple(f"/{b}" for b in broken))
        ]
        modules = self._imports.outside_modules(paths) & absent
        modules.update(set(re.findall(_NO_MODULE, output)) - self._imports.own_names)
        found = {f"the module {name}": _PACKAGES.get(name, name) for name in sorted(modules)}
        for name in re.findall(r"fixture '(\w+)' not found", output):
            found[f"the fixture {name}"] = _PACKAGES.get(name, f"pytest-{name}")
        for options in re.findall(r"unrecognized arguments: (.*)", output):
            for option in re.findall(r"(?<!\S)(--[a-z]+|-[a-z])", options):
                found[f"the option {option}"] = _PACKAGES.get(option, f"pytest-{option[2:]}")
        for plugins in re.findall(r"Missing required plugins: (.*)", output):
            found |= {f"the plugin {name}": name for name in plugins.split(", ")}
        return [Lack(what, self._line_for(name)) for what, name in found.items()]

    def _line_for(self, name: str) -> str:
        """A name that is only guessed could be a stranger's package."""
        return self._survey.line_for(name) or (name if name in _PACKAGES.values() else "")

    def _other_errors(self, output: str) -> list[str]:
        """Each once, with the files that it keeps from being collected."""
        places: dict[str, list[str]] = {}
        parts = re.split(r"^_+ ERROR (?:collecting|at setup of) (.*?) _+$", output, flags=re.M)
        for place, text in zip(["conftest.py", *parts[1::2]], parts[::2], strict=True):
            errors = re.findall(r"^E {3}\s*([\w.]+(?:Error|Exception|Warning)\b.*)", text, re.M)
            lacking = re.search(_NO_MODULE, errors[-1]) if errors else None
            if errors and not (lacking and lacking[1] not in self._imports.own_names):
                places.setdefault(errors[-1], []).append(place)
        told = [f"{error}, in {listed(paths, 3)}" for error, paths in places.items()]
        more = [f"and {counted(len(told) - MAX_ERRORS, 'more error')}"] * (len(told) > MAX_ERRORS)
        return told[:MAX_ERRORS] + more
