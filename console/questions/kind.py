"""What a kind of question provides. Planner, worker and reports know a kind only by this."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from ..judge.answer import Answer
from ..judge.trial_evidence import TrialEvidence
from ..model import values
from ..model.file_kinds import PathTest
from ..model.job import Patch, Question, Trial
from ..model.values import Key, Keys
from ..model.vocabulary import Isolation, Sanitizer

AnswerT = TypeVar("AnswerT", bound=Answer)

COMMON_KEYS: Keys = {
    "env": Key(values.VARIABLES, "Environment variables to add to the host's `env`."),
    "timeout": Key(values.DURATION, "Overrides the host's `timeout`."),
    "fail_regex": Key(
        values.REGEX,
        "A regular expression. A test or command fails if its output contains a match.",
    ),
    "gpus": Key(values.number(1, 1024), "The number of GPUs needed. Default: 1."),
    "hosts": Key(values.NAMES, "Run only on these hosts."),
}
PYTEST_KEYS: Keys = {
    "args": Key(values.ARGUMENTS, "pytest arguments to add to the host's `args`."),
    "isolation": Key(values.choice(*Isolation), "Overrides the host's `isolation`."),
    "launcher": Key(
        values.ARGUMENTS,
        "A command that starts pytest once for each "
        "[rank](../how-to/run-distributed-tests.md), such as `mpirun -n 2`.",
    ),
    "ranks": Key(
        values.number(1, 1024),
        "Run this many ranks under `torchrun`, instead of a `launcher`. Each rank gets a GPU "
        "if the host has any.",
    ),
}
SANITIZER_KEYS: Keys = {
    "sanitizer": Key(
        values.choice(*Sanitizer),
        "Run under a [sanitizer](../how-to/use-sanitizers.md): `compute-sanitizer`, `asan`, "
        "`ubsan` or `valgrind`. A test fails if the tool reports a finding.",
    ),
    "sanitizer_args": Key(
        values.ARGUMENTS,
        "Arguments for the sanitizer. For `asan` and `ubsan`, write options as `NAME=VALUE`.",
    ),
}


class RecipeTable(Protocol):
    """One table of a recipe, such as an `[[item]]`, while the recipe is being checked."""

    values: dict[str, Any]  # those that are valid; they become the Question
    written: dict[str, Any]  # all that the author wrote
    runs_option: int  # from --runs, or 0

    def complain(self, text: str) -> None:
        """Notes a mistake. The recipe is refused once all are found."""

    def require_file(self, file: str) -> None:
        """Complains if there is no such file."""

    def read_file(self, file: str, what: str) -> tuple[Path, str] | None:
        """The file's path and text. Complains and returns None if it cannot be read."""


class PlannedChange(NamedTuple):
    """What the planner tells a kind about a patch, and does for it."""

    patch: Patch
    is_new: dict[str, bool]  # for each changed file
    is_test: PathTest
    all_files: Callable[[], Collection[str]]  # on any side
    base_with: Callable[[list[str]], str]  # makes a commit: the base, with these of its files


def check_sanitizer_keys(table: RecipeTable) -> None:
    arguments, tool = table.values.get("sanitizer_args", []), table.values.get("sanitizer")
    if arguments and not (tool or "sanitizer" in table.written):
        table.complain("sanitizer_args needs sanitizer.")
    if tool in (Sanitizer.ASAN, Sanitizer.UBSAN):
        for word in arguments:
            if word.startswith("-") or "=" not in word:
                table.complain(f"{tool} takes options as NAME=VALUE, not {word!r}.")


def check_rank_keys(table: RecipeTable) -> None:
    if "ranks" in table.values and "launcher" in table.values:
        table.complain("give launcher or ranks, not both.")
    if table.values.get("launcher") == []:
        table.complain("launcher is empty. Give a command such as `mpirun -n 2`.")
    if "ranks" in table.values:
        table.values.setdefault("gpus", table.values["ranks"])


def fill_in_runs(table: RecipeTable, default: int, default_max: Callable[[int], int]) -> None:
    runs = table.values.get("runs", default)
    if table.values.get("max_runs", runs) < runs:
        table.complain(f"max_runs is below runs ({runs}). Raise it, or lower runs.")
    runs = table.runs_option or runs
    table.values["runs"] = runs
    table.values["max_runs"] = max(runs, table.values.get("max_runs", default_max(runs)))


class QuestionKind(ABC, Generic[AnswerT]):
    """A kind holds no state, and judges by the evidence alone."""

    name: str  # a recipe asks it as [[name]]
    plural: str  # its list in the JSON summary
    about: str  # for the manual
    keys: Keys

    # It claims that a bug is fixed. So it also runs on a `reproduce_only` host, and the files
    # that it runs count as tests.
    is_about_a_bug = False
    # It runs the project's tests. So it starts in the host's `cwd` and not in the tree's root, gets
    # a control side for a patch's edits to them, and may reuse the base's results in a rerun.
    runs_tests = False
    # Its tests are spread over a host's slots and shards. Otherwise it stays in one slot.
    is_split = False
    # Of several patches one must succeed, and that excuses the others. A rerun tries them all.
    has_rivals = False
    # Its sides run in turns, many times, and need the host to themselves.
    is_timed = False

    @abstractmethod
    def read(self, table: RecipeTable) -> str:
        """Checks the table's keys against each other and fills in defaults.

        Returns the question's name, for a table that gives none.
        """

    def compares_runs(self, question: Question) -> bool:
        """Whether its command's time or output counts. The planner then finds its `scripts`."""
        return False

    def plan(self, question: Question, trial: Trial, change: PlannedChange) -> Trial:
        """May give the trial other sides than the usual ones."""
        return trial

    @abstractmethod
    def judge(self, evidence: TrialEvidence) -> AnswerT:
        """Called again after each round of runs, until the answer has no requests.

        A trial may have no patch, and then has no patched side. The answer's reason must come
        from `evidence.final_obstacle()` if there is one, since a host can be lost at any time.
        """

    @abstractmethod
    def summarise(self, answers: list[AnswerT]) -> str:
        """Plain sentences on these answers, with no codes, for the top of the summary.

        They are of one patch in one lane, and the worst comes first.
        """

    def combine(self, answers: list[AnswerT]) -> list[AnswerT]:
        """Joins or weighs the answers of all of a run's jobs."""
        return answers
