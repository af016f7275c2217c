"""A test for several GPUs skips itself where it sees one. So it gets the others that are free."""

from __future__ import annotations


class Skips:
    """The tests that skip themselves in one request, and wait to be tried with more GPUs.

    Such a test gets no result meanwhile. So if the worker dies, it is asked for again.
    """

    def __init__(self, lasting: set[tuple[str, str]] | None = None, may_wait: bool = False) -> None:
        """`lasting` are the question's tests that skip even with more, each with its reason."""
        self.lasting = set() if lasting is None else lasting
        self.waiting: set[str] = set()
        self.has_more_gpus = False
        self._may_wait = may_wait

    def put_off(self, test: str, reason: str) -> bool:
        if self.has_more_gpus:
            self.lasting.add((test, reason))
        elif self._may_wait and (test, reason) not in self.lasting:
            self.waiting.add(test)
        return test in self.waiting

    def for_second_try(self, has_more_gpus: bool) -> Skips:
        again = Skips(self.lasting)
        again.has_more_gpus = has_more_gpus
        return again

    @property
    def have_gained(self) -> bool:
        """After the second try: whether any of those that waited has run."""
        return not self.waiting <= {test for test, _ in self.lasting}
