"""Parses Python that a user wrote, which may be for another version or no Python at all."""

import ast
import warnings


def parsed(source: str | bytes) -> ast.Module | None:
    """None if this Python cannot parse it. Its warnings are not for the console to show."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return None
