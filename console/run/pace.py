"""How long a run still needs, from how fast its results have come."""

import time


def clock(seconds: float) -> str:
    minutes, seconds = divmod(max(0, round(seconds)), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"


class Pace:
    def __init__(self) -> None:
        self._start: tuple[float, int] | None = None

    def time_left(self, done: int, total: int) -> str:
        """Empty until there is a rate to go by. Builds still to come are not known."""
        if done and self._start is None:
            self._start = (time.monotonic(), done)
        if self._start is None or done <= self._start[1] or done >= total:
            return ""
        since, first = self._start
        return f"about {clock((time.monotonic() - since) * (total - done) / (done - first))} left"
