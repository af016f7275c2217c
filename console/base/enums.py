"""Python 3.11's `StrEnum`, for hosts that have only 3.9."""

import enum


class StrEnum(str, enum.Enum):
    """A member is stored and printed as its value, so its Python name is free to change."""

    __str__ = str.__str__
    __repr__ = str.__repr__
    __format__ = str.__format__  # type: ignore[assignment]
