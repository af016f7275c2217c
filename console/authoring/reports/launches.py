"""pytest under torchrun or MPI, which an item can stand for with no command of its own."""

import re
from typing import NamedTuple

_TORCHRUN = re.compile(r"torchrun|torch\.distributed\.(?:run|launch)")
_MPI = ("mpirun", "mpiexec")
_RANKS_OF_TORCHRUN = re.compile(r" --nproc[\w-]*[ =](\S+)")  # argparse takes any start of an option
_RANKS_OF_MPI = re.compile(r" (?:--?np?|-c)[ =](\S+)")
# A script, a second program, or more than one machine.
_IS_MORE = re.compile(r"\.(?:py|sh) | : | torchrun | --nnodes[ =](?!1 |1:)")
_OF_PYTEST_MPI = ("--with-mpi", "--only-mpi")  # without one, that plugin skips the tests


class Launch(NamedTuple):
    program: str  # torchrun, or one of MPI's
    ranks: int
    arguments: list[str]  # pytest's

    @property
    def needed_arguments(self) -> list[str]:
        return [word for word in self.arguments if word in _OF_PYTEST_MPI]

    def runs(self, file: str) -> bool:
        """With no path, pytest runs every file."""
        words = [word.partition("::")[0] for word in self.arguments if not word.startswith("-")]
        paths = [word for word in words if re.search(r"/|\.py\W*$|^tests?$", word)]
        return not paths or any(_leads_to(path, file) for path in paths)


def launch_of(program: str, words: list[str]) -> Launch | None:
    """None unless the program starts pytest itself, for a known number of ranks."""
    names = [word.rpartition("/")[2] for word in words]
    at = next((at for at, name in enumerate(names) if name in ("pytest", "py.test")), 0)
    options = " ".join(words[:at]) + " "  # pytest has an -n of its own
    if not at or _IS_MORE.search(options):
        return None
    if _TORCHRUN.fullmatch(program):
        found = _RANKS_OF_TORCHRUN.search(options)
        program, ranks = "torchrun", found[1] if found else "1"
    elif program in _MPI and (found := _RANKS_OF_MPI.search(options)):
        ranks = found[1]
    else:
        return None
    is_a_count = re.fullmatch(r"[1-9][0-9]{0,3}", ranks)
    return Launch(program, int(ranks), words[at + 1 :]) if is_a_count else None


def _leads_to(path: str, file: str) -> bool:
    """A report's path may start above the repository's root, or below it."""
    parts = [part for part in path.rstrip(".,").split("/") if part not in ("", ".", "..")]
    endings = ("/".join(parts[start:]) for start in range(len(parts)))
    if not parts or f"/{'/'.join(parts)}/" in f"/{file}/":
        return True
    return any(f"{file}/".startswith(f"{ending}/") for ending in endings)
