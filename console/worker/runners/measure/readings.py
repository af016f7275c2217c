"""Reads a benchmark's numbers from its output, or from the file that it wrote."""

from __future__ import annotations

import csv
import io
import json
import math
import re
import statistics
from collections.abc import Iterable
from typing import Any

from ....base.text import listed, one_line, shorten
from ....model.events import Reading
from ....model.vocabulary import Quantity
from ....questions.measure import units
from . import json_formats
from .labels import Labels

MAX_CASES = 5000
_NUMBER = re.compile(
    r"\s*([-+]?(?:\d{1,3}(?:,\d{3})+|\d[\d_]*)?\.?\d*(?:[eE][-+]?\d+)?)\.?\s*([^\s\d,.]\S*)?\s*"
)
_LEADS_INTO_IT = re.compile(r"(?:\d[.,]?|\d[eE][-+]?)$")
_GOES_ON = re.compile(r"\d|[.,]\d|[eE][-+]?\d")
_UNIT = re.compile(r"[ \t]*((?:[^\W\d]\w*|(?=/))(?:(?: ?/ ?| per )[^\W\d]\w*)*)")
_REPEAT = re.compile(
    r"^(|i|id|idx|index|unnamed.*)$|run|rep|iter|trial|sample|seed|time|date", re.I
)
_DECIMAL_COMMA = re.compile(r"[-+]?(\d{1,3}(\.\d{3})+|\d+),\d+([eE][-+]?\d+)?( ?[^\d\s.,]+)?")
_TOKEN = r"[-+\d.,eE]*"


class Unreadable(Exception):
    """Its text says why there are no numbers, and what to do."""


def from_output(pattern: str, output: str, default_case: str) -> list[Reading]:
    regex = re.compile(pattern, re.MULTILINE)
    groups = [name for name in regex.groupindex if name.startswith("case")]
    found, labels = [], Labels(output)
    for match in regex.finditer(output):
        if match["value"] is None:
            continue
        _require_whole_number(match)
        _, unit = _number_in(match["value"])
        unit_of_label, label = labels.of(*match.span("value"))
        unit = _whole_unit(match, (match.groupdict().get("unit") or unit).strip()) or unit_of_label
        case = " ".join(filter(None, (match[group] for group in groups)))
        reading = _reading(case, match["value"], unit, label)
        found.append(reading if unit else reading._replace(units_nearby=labels.units_named))
    if not found:
        last_lines = "\n".join(output.strip().split("\n")[-10:])[-2000:]
        ending = f" The output ends:\n{last_lines}" if last_lines else " There is no output."
        raise Unreadable(f"`pattern` matches nothing.{ending}")
    return _medians(found, default_case)


def _whole_unit(match: re.Match[str], caught: str) -> str:
    """A pattern may leave the unit out, or catch only the `GB` of `GB/s`."""
    start = (
        match.start("unit") if match.groupdict().get("unit") else match.end("value") - len(caught)
    )
    found = _UNIT.match(match.string, start)
    whole = re.sub(r" ?/ ?| per ", "/", found[1]) if found else ""
    is_adjacent = bool(caught) or not match.string.startswith("  ", start)
    is_a_unit = is_adjacent and whole.startswith(caught) and units.quantity_of_unit(whole)
    return whole if is_a_unit else caught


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
    text: str, case_columns: list[str], value_column: str, default_case: str
) -> list[Reading]:
    try:
        tables = {delimiter: _cells(text, delimiter) for delimiter in ",;\t"}
    except (csv.Error, ValueError) as error:
        raise Unreadable(f"it is no table ({error}).") from None

    def heads_with(delimiter: str) -> list[str]:
        rows = tables[delimiter] or [[]]
        return next((row for row in rows if value_column in row), rows[0])  # after any preamble

    delimiter = max(tables, key=lambda d: (value_column in heads_with(d), len(heads_with(d))))
    heads, cells = heads_with(delimiter), tables[delimiter] or [[]]
    rows = [row for row in cells[cells.index(heads) :] if any(row) and row != heads]
    if delimiter == ";":  # as where the comma is the decimal sign
        rows = [list(map(_with_decimal_point, row)) for row in rows]
    records = [dict(zip(heads, row)) for row in rows]
    return _from_records(records, heads, case_columns, value_column, default_case)


def _cells(text: str, delimiter: str) -> list[list[str]]:
    rows = csv.reader(
        io.StringIO(text.strip("\r\n"), newline=""), delimiter=delimiter, skipinitialspace=True
    )
    return [[cell.strip() for cell in row] for row in rows]


def _with_decimal_point(cell: str) -> str:
    return cell.replace(".", "").replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell


def from_json(
    text: str, case_columns: list[str], value_column: str, default_case: str
) -> list[Reading]:
    try:
        data = json.loads(text)
        if isinstance(data, list):
            heads = list(dict.fromkeys(key for record in data for key in record))
            return _from_records(data, heads, case_columns, value_column, default_case)
        entries = list(json_formats.entries_of(data))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Unreadable(
            f"it is not the JSON of {json_formats.NAMES}, nor a list of rows "
            f"({type(error).__name__}: {error})."
        ) from None
    if not entries and '"aggregate"' in text:
        raise Unreadable("it holds only aggregates. Leave out the flag `…_aggregates_only`.")
    keys = list(dict.fromkeys(key for entry in entries for key in entry.values))
    if value_column and keys and value_column not in keys:
        raise Unreadable(f"it has no `{value_column}`. Its keys are {listed(keys)}.")
    found = []
    for entry in entries:
        key = value_column or entry.default_key
        value, unit = entry.values.get(key, (None, ""))
        found.append(_reading(entry.case, value, unit or units.unit_in(key), key)._replace(step=0))
    return _medians(found, default_case)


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
    unit_column = _unit_column(heads, value_column)
    for record in records:
        case = " ".join(str(record.get(column, "")) for column in case_columns)
        first = first_of_case.setdefault(case, record)
        for head in others:  # rows of unlike things must not be taken for repeats of one
            cell = str(record.get(head))
            differs = cell != str(first.get(head)) and head != unit_column
            if differs and _is_a_name(cell, head, heads, may_be_a_number=not case_columns):
                raise Unreadable(f"rows of one case differ in `{head}`. Add it to `case_columns`.")
        cell = str(record.get(value_column))
        unit = _number_in(cell)[1] or (str(record.get(unit_column) or "") if unit_column else "")
        unit = unit or units.unit_in(value_column)
        found.append(_reading(case, cell, unit, value_column))
    return _medians(found, default_case)


def _unit_column(heads: list[str], value_column: str) -> str | None:
    """Google Benchmark's `time_unit` says nothing of its counters."""
    is_a_time = units.quantity_of_name(value_column) is Quantity.TIME
    found = [head for head in heads if re.fullmatch(r"(?i)((metric|value|time)_)?units?", head)]
    return next((head for head in found if is_a_time or head != "time_unit"), None)


def _is_a_name(cell: str, head: str, heads: list[str], may_be_a_number: bool) -> bool:
    """Triton writes a shape as `4096.000000`."""
    value, _ = _number_in(cell)
    if value is None:
        return True
    is_a_result = units.unit_in(head) or units.quantity_of_name(head)
    return may_be_a_number and not is_a_result and (value.is_integer() or head == heads[0])


def _reading(case: str, cell: object, unit: str, name: str) -> Reading:
    step, quantity = _coarse_step(str(cell), unit), units.quantity_of_name(name)
    return Reading(case, _number_in(cell)[0], unit, step=step, quantity=quantity)


def _number_in(cell: object) -> tuple[float | None, str]:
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
        readings.append(
            alike[0]._replace(
                case=case,
                value=median,
                unit=shorten(unit, 40),
                values=len(alike),
                is_mixed=is_mixed,
                step=step,
            )
        )
    return readings
