"""Takes signals over for a while."""

import contextlib
import signal
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def handling(numbers: list[int], handler: Callable[[int], object]) -> Iterator[None]:
    """Unlike an ignored signal, one with a handler reaches child processes as usual."""
    earlier = {number: signal.signal(number, lambda n, _: handler(n)) for number in numbers}
    try:
        yield
    finally:
        for number, earlier_handler in earlier.items():
            signal.signal(number, earlier_handler)
