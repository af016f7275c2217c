"""One-shot timers that fire on a busy machine too."""

from textual.message_pump import MessagePump
from textual.timer import Timer, TimerCallback


class ReliableTimers(MessagePump):
    """For the app and its screens. It must come before Textual's class among their bases.

    Textual skips a tick if its thread is held up past that tick while the timer starts. A one-shot
    timer has no other tick, so it never fires. That would freeze a live log, or make the app ignore
    the size of the terminal from then on.
    """

    def set_timer(
        self,
        delay: float,
        callback: TimerCallback | None = None,
        *,
        name: str | None = None,
        pause: bool = False,
    ) -> Timer:
        timer = super().set_timer(delay, callback, name=name, pause=True)  # or it may start at once
        timer._skip = False  # `set_timer` does not pass on this option of `Timer`
        if not pause:
            timer.resume()
        return timer
