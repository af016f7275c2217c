"""How a judge asks the worker for the evidence that it lacks."""

from __future__ import annotations

from typing import NamedTuple

from ..model.vocabulary import Bucket


class Watch(NamedTuple):
    """The checks at which a test failed before. A run reports those that it does not make."""

    test: str
    failed_at: tuple[tuple[str, ...], ...]  # as in a Result
    subtests: tuple[str, ...]
    messages: tuple[str, ...]  # of its errors. The same error again is not the watching's doing
    failed_in_child: tuple[str, ...] = ()


class Step(NamedTuple):
    """The next process of a measure."""

    patch: str
    is_after: bool
    is_warm_up: bool  # its numbers are thrown away, so it may be watched


class Method(NamedTuple):
    """How tests are to be run, and where their results are kept."""

    bucket: Bucket = Bucket.MAIN
    alone: bool = False  # each in a process that collects only its file, whatever `isolation` says
    clean_tree: bool = False  # undo what tests wrote into the tree, before each run
    sequence: tuple[str, ...] = ()  # the order to run them in, with other tests between
    after_earlier_tests: bool = False  # those of their files, whether or not they are selected
    cold: bool = False  # empty the compiler caches before each run
    unskip: bool = False  # lift the tests' skips
    watches: tuple[Watch, ...] = ()  # for the last of the runs
    # A traced run may end once a line of each group has run. With none, it wants all lines.
    enough_lines: tuple[frozenset[tuple[str, int]], ...] = ()
    comes_last: bool = False  # wait until the job has no other kind of request
    limits: tuple[tuple[str, float], ...] = ()  # seconds, for tests that have hung on this side
    # Only one process runs, after all other work, on a clean tree and a quiet host.
    # `runs` is then an estimate of the total.
    needs_quiet: bool = False
    step: Step | None = None
    remark: str = ""  # follows the side's label in the log


USUAL = Method()
# In a stack one tree is patched for one patch and base for the next, with another CONSOLE_BASE.
AS_BASE = Method(bucket=Bucket.AS_BASE)


class RunRequest(NamedTuple):
    """Run these tests on this tree until each has this many results.

    It states a total, not an increment, so a worker that was killed can take it up again.
    A runner does not repeat a test that times out with no entry in `limits`. The judge asks anew.
    """

    question: str
    tree: str
    label: str  # the side, for people
    base: str  # the tree that commands see as CONSOLE_BASE
    runs: int
    method: Method = USUAL
    tests: tuple[str, ...] | None = None  # None: all that the question selects
    is_before: bool = False  # a patched side is to be compared with this one
