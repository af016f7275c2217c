"""The errors that reach users as a message, with no traceback."""


class ConsoleError(Exception):
    """Bad input. The text names the cause and the next step."""
