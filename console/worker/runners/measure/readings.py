"""Reads a benchmark's numbers from its output, or from the file that it wrote."""

from __future__ import annotations

import csv
import io
import json
import math
import re
import statistics
from collections.abc import Iterable, Iterator
from typing import Any

from ....base.text import listed, one_line, shorten
from ....model.events import Reading
from ....questions.measure import units

MAX_CASES = 5000
_NUMBER = re.compile(
    r"\s*([-+]?(?:\d{1,3}(?:,\d{3})+|\d[\d_]*)?\.?\d*(?:[eE][-+]?\d+)?)\.?\s*([^\s\d,.]\S*)?\s*"
)
_LEADS_INTO_IT = re.compile(r"(?:\d[.,]?|\d[eE][-+]?)$")
_GOES_ON = re.compile(r"\d|[.,]\d|[eE][-+]?\d")
_NEXT_WORD = re.compile(r" ?((?:[^\W\d]|/)[\w/]*)")
_REPEAT = re.compile(
    r"^(|i|id|idx|index|unnamed.*)$|run|rep|iter|trial|sample|seed|time|date", re.I
)
_TOKEN = r"[-+\d.,eE]*"


class Unreadable(Exception):
    """Its text says why there are no numbers, and what to do."""


def from_output(pattern: str, output: str, default_case: str) -> list[Reading]:
    regex = re.compile(pattern, re.MULTILINE)
    groups = [name for name in regex.groupindex if name.startswith("case")]
    found = []
    for match in regex.finditer(output):
        if match["value"] is None:
            continue
        _require_whole_number(match)
        value, unit = _quantity(match["value"])
        # Without this, "950 usec" would be better than "1.2 msec".
        word = _NEXT_WORD.match(output, match.end("value"))
        if word and not unit and (units.is_known(word[1]) or units.is_rate(word[1])):
            unit = word[1]
        case = " ".join(filter(None, (match[group] for group in groups)))
        unit = (match.groupdict().get("unit") or unit).strip()
        found.append(Reading(case, value, unit, step=_coarse_step(match["value"], unit)))
    if not found:
        last_lines = "\n".join(output.strip().split("\n")[-10:])[-2000:]
        ending = f" The output ends:\n{last_lines}" if last_lines else " There is no output."
        raise Unreadable(f"`pattern` matches nothing.{ending}")
    return _medians(found, default_case)


def _require_whole_number(match: re.Match[str]) -> None:
    """A comma that the pattern itself spells out parts two numbers."""
    text, (start, end) = match.string, match.span("value")
    before, after = text[max(start - 40, 0) : start], text[end : end + 40]
    is_cut_before = match["value"][:1].isdigit() and _LEADS_INTO_IT.search(before)
    is_cut_after = match["value"][-1:].isdigit() and _GOES_ON.match(after)
    if before.endswith(",") and start > match.start() and "," in match.re.pattern:
        is_cut_before = False
    if after.startswith(",") and not re.match(r",\d{3}(?!\d)", after):
        is_cut_after = False
    if is_cut_before or (is_cut_after and not (after[0] == "," and end < match.end())):
        whole = re.findall(f"{_TOKEN}$", before)[0] + match["value"] + re.findall(_TOKEN, after)[0]
        raise Unreadable(
            f"`pattern` takes only `{match['value']}` of `{whole}`. "
            r"Let its `value` take a whole number, as with `(?P<value>\d[\d.,e+-]*)`."
        )


def from_table(
    text: str, delimiter: str, case_columns: list[str], value_column: str, default_case: str
) -> list[Reading]:
    try:
        heads, *rows = csv.reader(
            io.StringIO(text.strip()), delimiter=delimiter, skipinitialspace=True
        )
    except (csv.Error, ValueError) as error:
        raise Unreadable(f"it is no table ({error}).") from None
    cells = [[cell.strip() for cell in row] for row in [heads, *rows]]
    heads = next((row for row in cells if value_column in row), cells[0])  # after any preamble
    cells = cells[cells.index(heads) :]
    records = [dict(zip(heads, row)) for row in cells if any(row) and row != heads]
    return _from_records(records, heads, case_columns, value_column, default_case)


def from_json(
    text: str, case_columns: list[str], value_column: str, default_case: str
) -> list[Reading]:
    try:
        data = json.loads(text)
        if isinstance(data, list):
            heads = list(dict.fromkeys(key for record in data for key in record))
            return _from_records(data, heads, case_columns, value_column, default_case)
        _require_results(data["benchmarks"], value_column)
        return _medians(_benchmarks(data["benchmarks"], value_column), default_case)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Unreadable(
            "it is not the JSON of pytest-benchmark or Google Benchmark, nor a list of rows "
            f"({type(error).__name__}: {error})."
        ) from None


def _require_results(entries: list[dict[str, Any]], column: str) -> None:
    if entries and all(entry.get("run_type") == "aggregate" for entry in entries):
        raise Unreadable("it holds only aggregates. Leave out the flag `…_aggregates_only`.")
    tables = [entry.get("stats", entry) | entry.get("extra_info", {}) for entry in entries]
    keys = list(dict.fromkeys(key for table in tables for key in table))
    if column and keys and column not in keys:
        raise Unreadable(f"it has no `{column}`. Its keys are {listed(keys)}.")


def _benchmarks(entries: list[dict[str, Any]], column: str) -> Iterator[Reading]:
    """A benchmark that failed has no number, and must not vanish from both sides unseen."""
    for entry in entries:
        if "stats" in entry:
            key = column or "median"
            value, _ = _quantity((entry["stats"] | entry.get("extra_info", {})).get(key))
            is_a_time = key in entry["stats"] and key not in ("ops", "rounds", "iterations")
            yield Reading(entry.get("fullname") or entry["name"], value, "s" if is_a_time else "")
        elif entry.get("run_type", "iteration") == "iteration" and not entry.get("skipped"):
            key = column or "real_time"
            value, _ = _quantity(None if entry.get("error_occurred") else entry.get(key))
            unit = entry.get("time_unit", "ns") if key.endswith("_time") else ""
            yield Reading(entry["name"], value, unit)


def _from_records(
    records: list[dict[str, Any]],
    heads: list[str],
    case_columns: list[str],
    value_column: str,
    default_case: str,
) -> list[Reading]:
    for column in (*case_columns, value_column):
        if column not in heads:
            lack = f"it has no column `{column}`" if column else "give `value_column`"
            raise Unreadable(f"{lack}. Its columns are {listed(heads) or 'none'}.")
    found = []
    first_of_case: dict[str, dict[str, Any]] = {}
    others = [h for h in heads if h not in (*case_columns, value_column) and not _REPEAT.search(h)]
    for record in records:
        case = " ".join(str(record.get(column, "")) for column in case_columns)
        first = first_of_case.setdefault(case, record)
        for head in others:  # rows of unlike things must not be taken for repeats of one
            cell = str(record.get(head))
            is_a_name = _quantity(cell)[0] is None or (cell.isdigit() and not case_columns)
            if is_a_name and cell != str(first.get(head)):
                raise Unreadable(f"rows of one case differ in `{head}`. Add it to `case_columns`.")
        cell = str(record.get(value_column))
        value, unit = _quantity(cell)
        if not unit and units.is_known(value_column):
            unit = value_column
        found.append(Reading(case, value, unit, step=_coarse_step(cell, unit)))
    return _medians(found, default_case)


def _quantity(cell: object) -> tuple[float | None, str]:
    """Such as `1,024.5` or `3 ms`. The number is None unless it is finite."""
    found = _NUMBER.fullmatch(str(cell))
    try:
        value = float(found[1].replace(",", "")) if found else math.nan
    except ValueError:
        return None, ""
    # Beyond this, sums of squares would overflow.
    return (value, found[2] or "") if found and abs(value) < 1e150 else (None, "")


def _coarse_step(text: str, unit: str) -> float:
    """`0.01 ms` is any time from half of that to one and a half."""
    found = re.fullmatch(r"\s*0*\.?(0*\d)\.?\s*[^\d\s.,]*\s*", text)
    if not (found and units.is_time(unit)):
        return 0
    return 10.0 ** -len(found[1]) if "." in text[: found.start(1)] else 1


def _medians(found: Iterable[Reading], default_case: str) -> list[Reading]:
    """The values of one process share its luck, so together they are one observation."""
    by_case: dict[str, list[Reading]] = {}
    for reading in found:
        by_case.setdefault(one_line(reading.case) or default_case, []).append(reading)
    if not by_case:
        raise Unreadable("it holds no result.")
    if len(by_case) > MAX_CASES:
        raise Unreadable(f"there are {len(by_case)} cases, and the limit is {MAX_CASES}.")
    readings = []
    for case, alike in by_case.items():
        unit = alike[0].unit
        values = [units.convert(r.value, r.unit, unit) for r in alike if r.value is not None]
        numbers = [value for value in values if value is not None]
        median = statistics.median(numbers) if len(numbers) == len(alike) else None
        near = [n for n in numbers if median is None or abs(n - median) <= abs(median) / 3]
        step = max(units.convert(reading.step, reading.unit, unit) or 0 for reading in alike)
        is_mixed = 2 * len(near) <= len(numbers) and median is not None
        readings.append(Reading(case, median, shorten(unit, 40), len(alike), is_mixed, step))
    return readings
