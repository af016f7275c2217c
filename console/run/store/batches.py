"""Several recipes that were started together. Each still has a run of its own."""

import contextlib
import re
import resource
from pathlib import Path
from typing import NamedTuple

from console import home
from console.base.codec import stored, to_data
from console.base.exit_codes import ExitCode
from console.base.files import write_json
from console.errors import ConsoleError
from console.model.vocabulary import Colour
from console.recipe.model import Options
from console.run.store.bundle import find_run
from console.run.store.jobs import read_record
from console.run.store.order import may_be_last
from console.run.store.runs import BATCH_PREFIX, RUN_ID, StoredRun, find_by_id
from console.run.store.state import RunState

# sshd allows ten sessions on a connection. One more submits, and with `wrap` it needs two.
MAX_FOLLOWED = 8
FILES_TO_FOLLOW = 8
SPARE_FILES = 20
# The worst first. A recipe that could not run outweighs one that ran and left a doubt.
_CODES = (ExitCode.CANCELLED, ExitCode.RED, ExitCode.BAD_USAGE, ExitCode.UNDECIDED)
_COLOURS = (Colour.PENDING, Colour.CANCELLED, Colour.RED, Colour.UNDECIDED)


@stored("Member", "name path run error is_kept")
class Member(NamedTuple):
    """One recipe of a batch. It has a run or an error."""

    name: str  # its path as the user would type it
    path: str
    run: str = ""
    error: str = ""
    is_kept: bool = False  # by a rerun, from the batch before


@stored("Batch", "id created members options notices sequence")
class Batch(NamedTuple):
    """The file `batches/ID.json`."""

    id: str
    created: float
    members: list[Member]
    options: Options = Options()
    notices: list[str] = []
    sequence: float = 0  # from `next_order`

    def save(self) -> None:
        write_json(home.private_dir("batches") / f"{self.id}.json", to_data(self))


class MemberState(NamedTuple):
    member: Member
    state: RunState | None  # None: `member.error` says why

    @property
    def colour(self) -> Colour:
        return self.state.colour if self.state else Colour.UNDECIDED

    @property
    def exit_code(self) -> ExitCode | None:
        return self.state.exit_code if self.state else ExitCode.BAD_USAGE


class BatchState:
    """A run that has been lost counts as a recipe that could not run, and so is never green."""

    def __init__(self, batch: Batch) -> None:
        require_open_files(len(batch.members))
        self.batch = batch
        self.members = [_open(member) for member in batch.members]

    @property
    def runs(self) -> dict[str, RunState]:
        """By the recipe's name."""
        return {member.member.name: member.state for member in self.members if member.state}

    @property
    def is_over(self) -> bool:
        return all(state.is_over for state in self.runs.values())

    @property
    def colour(self) -> Colour:
        colours = {member.colour for member in self.members}
        return next((colour for colour in _COLOURS if colour in colours), Colour.GREEN)

    @property
    def exit_code(self) -> ExitCode | None:
        """None while it is pending."""
        codes = {member.exit_code for member in self.members}
        if None in codes:
            return None
        return next((code for code in _CODES if code in codes), ExitCode.GREEN)


def require_open_files(runs: int, jobs: int = 0, hosts: int = 0) -> None:
    """Each run and each job keeps a file open, and a job that is being followed keeps more."""
    followed = min(jobs, MAX_FOLLOWED * hosts) + hosts
    needed = SPARE_FILES + runs + jobs + FILES_TO_FOLLOW * followed
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    if 0 <= limit < needed:
        raise ConsoleError(
            f"This batch needs about {needed} open files, and the limit is {limit}. "
            "Raise it with `ulimit -n`, or give fewer recipes at a time."
        )


def _open(member: Member) -> MemberState:
    if not member.run:
        return MemberState(member, None)
    try:
        run = find_by_id(member.run)
        if run.id != member.run:
            member = member._replace(run=run.id, is_kept=True)
        return MemberState(member, RunState(run))
    except ConsoleError as error:
        return MemberState(member._replace(error=f"Its run cannot be read. {error}"), None)


def _files() -> list[Path]:
    found = sorted(home.data_dir().glob(f"batches/{BATCH_PREFIX}*.json"))
    return [path for path in found if re.fullmatch(BATCH_PREFIX + RUN_ID.pattern, path.stem)]


def find_run_or_batch(name: str) -> StoredRun | Batch:
    """`last` stands for the whole batch if the last thing that was started is one."""
    if name.startswith(BATCH_PREFIX) and not Path(name).is_file():
        matches = [path for path in _files() if path.stem.startswith(name)]
        if len(matches) != 1:
            which = "Several batches start with" if matches else "There is no batch"
            raise ConsoleError(f"{which} {name!r}. `console runs --json` gives each run's batch.")
        return read_record(Batch, matches[0])
    if name != "last" or Path(name).is_file():
        return find_run(name)
    newest_file = max(may_be_last(_files(), BATCH_PREFIX), key=_order_of, default=None)
    if newest_file and not home.run_folders():
        return read_record(Batch, newest_file)
    run = find_run(name)
    if newest_file and _order_of(newest_file) >= run.manifest.order:
        return read_record(Batch, newest_file)  # it may have started no run
    return find_run_or_batch(run.manifest.batch) if run.manifest.batch else run


def _order_of(path: Path) -> float:
    try:
        batch = read_record(Batch, path)
        return batch.sequence or batch.created
    except ConsoleError:
        return path.stat().st_mtime


def batches_without_runs(cutoff: float) -> list[Path]:
    """For `clean`."""
    present = {path.name for path in home.run_folders()}
    found = []
    for path in _files():
        with contextlib.suppress(ConsoleError, OSError):
            batch = read_record(Batch, path)
            is_old = batch.created <= cutoff and batch.id == path.stem
            if is_old and present.isdisjoint(member.run for member in batch.members):
                found.append(path)
    return found
