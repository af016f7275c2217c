"""A sweep: many tests, run once on each side and compared one by one."""

from .kind import Sweep

__all__ = ["Sweep"]
