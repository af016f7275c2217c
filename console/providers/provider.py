"""What a provider does. The rest of the console knows one only by this."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

from console.model.job import Machine
from console.model.values import Keys


class ProviderError(Exception):
    """The text names the cause and the next step."""


class NoAnswer(ProviderError):
    """Nothing is known of the machine for now. It is asked after again, as a lost link is."""


class Lost(ProviderError):
    """The machine is gone, and another may take its place. The text says what became of it."""


class Exhausted(Lost):
    """The job may have brought that about, as by a leak. So what is undecided starts over."""


class Waiting(NamedTuple):
    why: str  # for people


class Ready(NamedTuple):
    """How to reach a machine: by `ssh`, or else through `command`."""

    ssh: str = ""
    command: list[str] = []  # runs the words after it there, and passes standard input on
    terminal_command: list[str] = []  # the same, for a terminal
    image: str = ""  # the digest, if the provider has started the host's image
    node: str = ""  # the hardware's name, if the machine's own host name says nothing of it
    gpus: int | None = None  # how many, if the provider has chosen them. None is leased then
    advice: str = ""  # added to an error about `workdir`


class Order(NamedTuple):
    """One machine that is wanted. The console has recorded it before a provider sees it."""

    name: str  # unique, and fit for a host name or a label
    owner: str  # the id of its run or batch
    machine: Machine  # `machine.provider` has the provider's own keys
    folder: Path  # for the provider's notes. It also serves a machine that replaces this one
    mask: Callable[[str], str]  # for any text that is written there


class HostTable(Protocol):
    """A host's settings while the recipe is read. `values` may be changed."""

    values: dict[str, Any]  # those of the provider are in `values["provider"]`

    def complain(self, text: str) -> None: ...

    def is_in_recipe(self, key: str) -> bool: ...

    @property
    def recipe_folder(self) -> Path: ...

    def read_file(self, key: str, file: str, what: str) -> str | None:
        """A file that this key names, as in `kubernetes.template`. None after a complaint."""


class Provider(ABC):
    """Gets one machine, and gives it back.

    The console may be killed at any moment. Another then makes a new instance for the same order,
    so all that must outlast a call goes into the order's folder. No two calls overlap.
    """

    key: ClassVar[str]  # giving this key to a host chooses the provider
    keys: ClassVar[Keys]  # that one, and its further ones
    noun: ClassVar[str] = "machine"
    runs_image: ClassVar[bool] = False  # it starts the host's `image` itself
    serves_one_shard: ClassVar[bool] = False  # each of the host's `shards` gets a machine

    def __init__(self, order: Order) -> None:
        self.order = order
        self.settings = order.machine.provider

    @classmethod  # noqa: B027
    def read(cls, host: HostTable) -> None:
        """Checks its keys against the host's others, and fills in defaults."""

    @classmethod
    def check(cls, machine: Machine) -> str:
        """For `console hosts`: where a machine would come from. It must not ask for one."""
        return f"through `{cls.key}`"

    @classmethod
    def may_be_one(cls, machine: Machine, other: Machine) -> bool:
        """Whether giving one back may end the other. `ssh` is the destination, if that is known."""
        return False

    @abstractmethod
    def advance(self) -> Ready | Waiting:
        """Asks for the machine if that is still to do, and says how it stands. It does not wait.

        It is called until it gives Ready, and again before each new connection.
        """

    @abstractmethod
    def give_back(self, tell: Callable[[str], None]) -> str | None:
        """Returns once the machine is gone, or was never there. It touches no other.

        It follows any end of `advance`, also an error. `tell` explains a long wait. It returns a
        warning if it has done all that it can, and the user should still look for the machine.
        """
