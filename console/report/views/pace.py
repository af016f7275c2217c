"""How long a run still needs, from how fast its results have come."""

import time


def clock(seconds: float) -> str:
    minutes, seconds = divmod(max(0, round(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}:{minutes:02}:{seconds:02}"
    return f"{minutes}:{seconds:02}"


class Pace:
    """It counts from the first result that it sees, so that set-up does not slow the estimate."""

    def __init__(self) -> None:
        self._started = 0.0
        self._done_at_start = 0

    def time_left(self, done: int, total: int) -> str:
        """Empty until there is a rate to go by. Builds still to come are not known."""
        if not self._done_at_start:
            self._started = time.monotonic()
            self._done_at_start = done
        if not self._done_at_start < done < total:
            return ""
        seconds_each = (time.monotonic() - self._started) / (done - self._done_at_start)
        return f"about {clock(seconds_each * (total - done))} left"
