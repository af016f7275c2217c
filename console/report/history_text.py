"""A test's past results, in columns."""

from console.base.text import local_time, one_line, short_hashes, shorten
from console.model.job import split_question_key
from console.run.store.index.history import PastResult

MAX_ERROR = 120


def side_of(result: PastResult) -> str:
    return f"{result.side} {short_hashes(result.patch)}" if result.patch else result.side


def history_lines(results: list[PastResult]) -> list[str]:
    """Under a line for each test. The commit is the run's base, which the user's git knows."""
    by_test: dict[str, list[tuple[str, ...]]] = {}
    for result in results:
        run = result.run
        error = shorten(one_line(result.error or ""), MAX_ERROR)
        kind, name = split_question_key(result.question)
        asker = shorten(one_line(name if kind == "item" and name != result.test else kind), 24)
        cells = (
            run.id,
            local_time(run.created),
            run.base[:10],
            str(result.lane),
            asker,
            side_of(result),
        )
        by_test.setdefault(result.test, []).append((*cells, result.brief, error))
    lines = []
    for test, rows in sorted(by_test.items()):
        rows = [("Run", "Date", "Base", "Host", "In", "Side", "Result", "Error"), *rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines += ["", one_line(test)]
        lines += ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return lines[1:]
