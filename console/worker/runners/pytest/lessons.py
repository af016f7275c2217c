"""What a job has learnt about one pytest command, and need not find out again."""

from __future__ import annotations

from dataclasses import dataclass, field

from .messages import AFTER_COLLECTION
from .referee import Outcome


@dataclass
class Lessons:
    """Shared by all tasks with the same files and settings, on any tree.

    It lives in the worker's memory. A worker that takes over after a crash shares no import.
    """

    stop_point: str | None = AFTER_COLLECTION  # None: there is no sound one
    is_inspected: bool = False  # a process has shown where it may stop
    may_start_early: bool = True
    may_fork: bool = True
    collects_slowly: bool = False  # after the stop point
    loners: set[str] = field(default_factory=set)  # questions that share no session
    # These two are by question and tree.
    alone: dict[tuple[str, str], Outcome] = field(default_factory=dict)  # its last run alone
    only_forked: set[tuple[str, str]] = field(default_factory=set)

    @property
    def allows_forks(self) -> bool:
        return self.may_fork and self.stop_point is not None
