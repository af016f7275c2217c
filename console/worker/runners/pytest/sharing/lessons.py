"""What one tree has shown about a group, and the next need not find out again."""

from __future__ import annotations

from dataclasses import dataclass, field

from .member import Member
from .sighting import Way


@dataclass
class Lessons:
    """What a job has learnt about the items with one set of files and settings."""

    loners: set[str] = field(default_factory=set)  # questions that run alone on every tree
    misleading: set[Way] = field(default_factory=set)  # ways that have bent a result
    writes_in_tree: bool = False  # so the tree is looked at after every turn, to find out who

    def dismiss(self, member: Member) -> None:
        member.has_left = True
        self.loners.add(member.key)
