"""What a report says of a test at one place. Every format is read into these."""

import enum
from dataclasses import dataclass, field

from console.authoring.reports.errors import Error
from console.authoring.reports.mentions import Mention


class Said(enum.IntEnum):
    """Where a report says several things of one test, the first of these holds."""

    STRUCK_OUT = enum.auto()
    TICKED = enum.auto()
    FAILED = enum.auto()  # by a test runner
    FAILS = enum.auto()  # by a person
    PASSED = enum.auto()  # or skipped
    LISTED = enum.auto()  # with no verdict, as an entry of a list or in a command
    NAMED = enum.auto()  # in passing
    IN_TRACEBACK = enum.auto()
    NO_RESULT = enum.auto()  # as in a list of the slowest tests


@dataclass(eq=False)
class Claim:
    mention: Mention
    said: Said
    line: int
    errors: list[Error] = field(default_factory=list)  # those that are surely its own
    env: dict[str, str] = field(default_factory=dict)
    keywords: str = ""  # a -k that is more than a test's name
    is_launched: bool = False  # by a command that only a reproducer can stand for
    is_exact: bool = False  # pytest heads a traceback with every class that the test is in
