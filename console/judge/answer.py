"""What a judge returns, and the rows from which every report and the app draw it."""

from __future__ import annotations

import enum
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from ..model.events import Result
from ..model.job import Lane, Question
from ..model.settings import SweepSettings
from ..model.vocabulary import Colour, Reason, Side
from . import chance
from .estimate import Estimate
from .run_request import RunRequest
from .tally import Tally

Json = dict[str, Any]


class Layout(enum.Enum):
    """The shapes that reports can give an answer. They come in this order."""

    TESTS = enum.auto()  # a section with a table of all its tests, then remarks
    CHANGES = enum.auto()  # a section with totals, and a table of the tests that differ
    CASES = enum.auto()  # a section with a table of numbers, in rows that have an `estimate`
    LINE = enum.auto()  # one line, in a table that all answers of its kind share


class SideNote(NamedTuple):
    """A side that decided a row and is neither its before nor its after."""

    description: str
    tally: Tally


class Row(NamedTuple):
    """One test of an answer. Its texts are only shown; what a view does hangs on the rest."""

    test: str
    before: Tally | None
    after: Tally | None
    verdict: str = ""  # its outcome or class
    reason: Reason | None = None
    sentence: str = ""  # what the verdict means
    note: str = ""
    colour: Colour | None = None  # how it counts in CI. None: it stands aside, as a skipped test
    mark: Colour | None = None  # the tick or cross in the app. None: it has earned neither
    rank: int = 0  # where room is short, the lowest come first
    counts: bool = True  # False: it has no say in the answer
    before_has_new_tests: bool = False
    side_note: SideNote | None = None
    estimate: Estimate | None = None  # in place of the tallies, for a case of a measure


class TestEdits(NamedTuple):
    """Which of a patch's edits to the tests a reviewer should see."""

    files: set[str]  # of the tests that turned green
    in_doubt: bool  # the edits may be why, so all of them are shown
    yardsticks: Sequence[str] = ()  # files that are tests only by the evidence


class TrialKey(NamedTuple):
    question: str
    patch: str | None
    lane: Lane


@dataclass(frozen=True, eq=False)
class Answer(ABC):
    """The result of one trial in one lane. Each kind of question has a subclass.

    It must not be green while it has requests or a reason; if it is, the run is still not green.
    Reports need nothing but this interface.
    """

    layout: ClassVar[Layout]

    question: Question
    patch: str | None
    host: str
    requests: list[RunRequest]  # the runs that it still needs
    reason: Reason | None = None
    detail: str = ""  # more about the reason, for people
    excuse: str = ""  # why it does not count towards the exit code
    variant: str = ""  # `judge_job` fills it in

    @property
    def lane(self) -> Lane:
        return Lane(self.host, self.variant)

    @property
    def key(self) -> TrialKey:
        return TrialKey(self.question.key, self.patch, self.lane)

    @property
    def counts(self) -> bool:
        return not self.excuse

    @property
    @abstractmethod
    def colour(self) -> Colour: ...

    @property
    @abstractmethod
    def headline(self) -> str:
        """The result in a few words, such as `FIXED` or `no new failure`."""

    @property
    @abstractmethod
    def sentence(self) -> str:
        """What the headline means, for the app and JUnit. The summary shows `remarks`."""

    @abstractmethod
    def rows(self) -> list[Row]: ...

    @abstractmethod
    def to_json(self) -> Json:
        """Its entry in the JSON summary, beyond the keys that all have. Keys are never removed."""

    # A kind overrides the rest only if it has more to show.

    @property
    def own_colour(self) -> Colour | None:
        """How it counts apart from its rows. None if a row carries its colour."""
        return self.colour

    @property
    def is_moot(self) -> bool:
        """Whether it is left out of the run, as a guess that has led nowhere."""
        return False

    @property
    def proves_a_claim(self) -> bool:
        """Whether the patch has been shown to achieve something, beyond doing no harm."""
        return False

    def results_to_keep(self) -> dict[Side, list[Result]]:
        """This run's own, to which a rerun adds."""
        return {}

    @property
    def has_lasting_failure(self) -> bool:
        """Whether a green run of the same trees on the same host, with the same `errors_before`,
        would only show luck.
        """
        return False

    @property
    def errors_before(self) -> list[str]:
        return []

    @property
    def totals(self) -> str:
        return ""

    @property
    def notes(self) -> str:
        """The author's Markdown."""
        return ""

    @property
    def why(self) -> list[str]:
        """Why its tests were chosen. Names stand in backticks."""
        return self.question.settings_as(SweepSettings).why

    def remarks(self) -> list[str]:
        """What a reviewer should know beyond the rows. Names stand in backticks."""
        return []

    def test_edits(self) -> TestEdits | None:
        return None

    def listed_verdicts(self) -> list[str]:
        """What a list of runs counts for it."""
        return []

    def all_tests(self) -> Iterable[str]:
        """For the app, where it has tests that `rows` leaves out. `other_row` gives their rows."""
        return ()

    def other_row(self, test: str) -> Row:
        raise KeyError(test)

    def sentence_for(self, row: Row) -> str:
        return row.sentence or self.sentence


def tally_json(side: Tally | None) -> Json | None:
    if side is None:
        return None
    fields: Json = {
        "status": side.status,
        "runs": side.runs,
        "failures": side.failures,
        "message": side.message,
    }
    if side.failed:
        fields["errors"] = [{"message": e.example.message, "count": e.times} for e in side.errors]
    elif side.passed:
        fields["highest_rate"] = round(chance.highest_rate(side.runs), 5)
    return fields
