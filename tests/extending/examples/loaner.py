"""A provider that lends out this machine, and keeps a file in a folder while it is lent."""

from collections.abc import Callable
from pathlib import Path

from console.model import values
from console.model.values import Key
from console.providers.provider import Provider, Ready, Waiting


class Loaner(Provider):
    key = "loaner"
    keys = {"loaner": Key(values.WORD, "The folder in which loans are noted.")}

    @property
    def _note(self) -> Path:
        return Path(self.settings["loaner"], self.order.name)

    def advance(self) -> Ready | Waiting:
        if self._note.exists():
            return Ready(ssh="local")
        self._note.touch()
        return Waiting("the loan is being noted")

    def give_back(self, tell: Callable[[str], None]) -> None:
        self._note.unlink(missing_ok=True)
