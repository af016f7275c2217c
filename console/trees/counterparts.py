"""Pairs each statement of a test with the one that it has become in an edit."""

import ast
import difflib

MAX_PAIRS = 10_000
_ALIKE = 0.6
_NEARLY_AS_ALIKE = 0.05


def ends_of_counterparts(old: ast.stmt, new: ast.stmt) -> dict[int, int]:
    """For each line of an old statement, the new one's last line. In doubt, the latest counts."""
    before, after = _statements(old), _statements(new)
    if len(before) * len(after) > MAX_PAIRS:
        return {}
    ends = {}
    for lines, code in before:
        # Most statements are not edited, and need no comparing.
        likeness = [(1.0, at[-1]) for at, other in after if other == code] or [
            (difflib.SequenceMatcher(None, code, other).ratio(), at[-1]) for at, other in after
        ]
        best = max((ratio for ratio, _ in likeness), default=0)
        if best >= _ALIKE:
            end = max(end for ratio, end in likeness if ratio >= best - _NEARLY_AS_ALIKE)
            ends.update(dict.fromkeys(lines, end))
    return ends


def _statements(function: ast.stmt) -> list[tuple[range, str]]:
    """The lines and the start of the code of those that hold no others."""
    simple = [
        node
        for node in ast.walk(function)
        if isinstance(node, ast.Assert | ast.Expr | ast.Assign | ast.Return)
    ]
    return [(range(s.lineno, (s.end_lineno or 0) + 1), ast.unparse(s)[:200]) for s in simple]
