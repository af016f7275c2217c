"""Ends a command that may hold machines: it waits until they are back, or says what stays up."""

import contextlib
import signal
from collections.abc import Collection, Iterator

from console.cli.terminal import noting_interrupts, say
from console.report.rentals_text import not_given_back, stays_up
from console.run.control.returns import Returns
from console.run.store.rentals import all_rentals, damaged_rentals
from console.signals import handling


def settle(returns: Returns, runs: Collection[str], quiet: bool) -> None:
    """Ctrl-C ends the wait. The machine then keeps its record."""
    with noting_interrupts() as interrupts:
        returns.look(now=True)
        returns.wait(lambda line: None if quiet else say(line, err=True), until=lambda: interrupts)
    for warning in returns.take_warnings():
        say(f"Warning: {warning}", err=True)
    for rental in all_rentals():
        if not (rental.problem or rental.runs.isdisjoint(runs)):
            say(stays_up(rental), err=True)


def warn_of_unreturned() -> None:
    """Every command ends with this, for as long as there is one."""
    errors = [not_given_back(rental) for rental in all_rentals() if rental.problem]
    for error in errors + damaged_rentals():
        say(f"Error: {error}", err=True)


@contextlib.contextmanager
def outliving_terminal() -> Iterator[None]:
    """If the terminal closes, the command still gives its machines back. It ends after that."""
    hangups: list[int] = []
    try:
        with handling([signal.SIGHUP], hangups.append):
            yield
    finally:
        if hangups:
            signal.raise_signal(signal.SIGHUP)
