"""The exit codes of every command."""

import enum


class ExitCode(enum.IntEnum):
    GREEN = 0
    RED = 1
    BAD_USAGE = 2
    UNDECIDED = 3
    CANCELLED = 130
    CLOSED_PIPE = 141
