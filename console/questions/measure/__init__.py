"""A measure: numbers before and after, each with an interval."""

from .kind import Measure

__all__ = ["Measure"]
