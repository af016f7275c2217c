"""The keys that only one kind of question has. docs/reference/recipe.md explains each."""

from __future__ import annotations

from typing import NamedTuple


class ItemSettings(NamedTuple):
    issue: str | int = ""
    notes: str = ""
    fix_in_test: bool = False
    try_in_order: bool = False
    confirm: bool | None = None  # None: as the host says


class SweepSettings(NamedTuple):
    related: bool = False
    unstable: list[str] = []
    why: list[str] = []


class CheckSettings(NamedTuple):
    same_output: bool = False


class MeasureSettings(NamedTuple):
    pattern: str = ""
    results: str = ""
    case_columns: list[str] = []
    value_column: str = ""
    better: str = ""  # empty: it follows from the unit
    claim: str = "no_worse"
    margin: float = 0.05
    benchmark_files: list[str] | None = None  # None: the default ones
