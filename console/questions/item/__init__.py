"""An item: tests that show one bug, and that a patch should turn from failing to passing."""

from .kind import Item

__all__ = ["Item"]
