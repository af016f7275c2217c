"""A run's folder: making it, finding it, and what can be told without reading its journals."""

import contextlib
import os
import re
import time
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple, Self

from console import VERSION, home
from console.base.codec import stored, to_data
from console.base.exit_codes import ExitCode
from console.base.files import read_json, remove, write_json
from console.base.locks import Lock
from console.base.secrets import Secrets
from console.base.text import one_line, plain, short_hashes
from console.errors import ConsoleError, suggest
from console.model.job import Job, Patch, split_question_key
from console.model.masking import masked
from console.model.test_ids import name_in_file
from console.model.titles import title_of_command
from console.model.vocabulary import Colour
from console.recipe.model import Options
from console.run.store.jobs import Damaged, StoredJob, read_record, reporting_damage
from console.run.store.order import last_started, may_be_last, next_order
from console.trees.change_ids import STACKED, change_id
from console.trees.repository import Source

# A format adds only fields and events. A console that ignored them could show a false green.
FORMAT = 3
RUN_ID = re.compile(r"\d{8}-\d{4}-[0-9a-f]+")
BATCH_PREFIX = "batch-"


@stored(
    "Manifest",
    "format id created title base base_subject source command recipe recipe_path anchor options "
    "patches base_patches issue notes notices numbering left_out is_partial repeats "
    "project_settings batch triggers issue_site rerun_of sequence variants",
    questions="units",
    job_folders="parts",
)
class Manifest(NamedTuple):
    """The file `run.json`. Questions are given by their keys."""

    format: int
    id: str
    created: float
    title: str
    base: str
    base_subject: str
    source: Source
    command: str  # runs it again
    recipe: dict[str, Any]  # as written, with its secrets masked
    recipe_path: str
    anchor: str
    options: Options
    questions: list[str]
    patches: list[Patch] = []
    base_patches: list[str] = []
    issue: str = ""
    issue_site: str = ""  # as the repository's remotes told, for an issue that is no URL
    notes: str = ""
    notices: list[str] = []
    numbering: list[str] = []  # all of the recipe's questions, so that an item keeps its number
    left_out: list[str] = []  # in formats 1 and 2: questions that a rerun did not plan
    is_partial: bool = False  # in format 1: those were green with an earlier version of a patch
    repeats: str = ""  # the run in the bundle that this one came from
    job_folders: list[str] = []  # those that it was made with; format 1 does not list them
    project_settings: dict[str, Any] = {}  # `.patch-console.toml`, with its secrets masked
    batch: str = ""  # the id of the one that started it
    triggers: dict[str, str] = {}  # a hash of each one's patch, by its file as the recipe names it
    rerun_of: str = ""
    sequence: float = 0  # from `next_order`
    variants: list[str] = []  # all of the recipe's, also those that `--variant` left out

    @property
    def chosen_variants(self) -> list[str]:
        chosen = self.options.variants
        return [name for name in self.variants if name in chosen or not chosen]

    @property
    def variants_left_out(self) -> list[str]:
        return [name for name in self.variants if name not in self.chosen_variants]

    def stack_up_to(self, name: str) -> list[str]:
        """That patch, after those below it."""
        below = next(patch.on for patch in self.patches if patch.name == name)
        return [name] if below is None else [*self.stack_up_to(below), name]

    @property
    def order(self) -> float:
        """A run that was started later has a higher one."""
        return self.sequence or self.created

    @property
    def all_questions(self) -> list[str]:
        """The recipe's, also those that this run left out."""
        return self.numbering or self.questions

    @property
    def other_flags(self) -> list[str]:
        """Those with which the run may differ from one of its recipe as that is written."""
        options = self.options
        named = self.recipe.get("hosts") or self.project_settings.get("hosts") or []
        named = [named] if isinstance(named, str) else named
        flags = {
            "--item": options.items and set(self.numbering) - {*self.questions, *self.left_out},
            "--no-sweep": options.no_sweep,
            "--patch": options.patches,
            "--try": options.candidates,
            "--host": options.hosts and set(named) - set(options.hosts),
            "--variant": self.variants_left_out,
            "--base": options.base,
            "--runs": options.runs,
            "--timeout": options.timeout,
            "--env": options.env,
            "--python": options.python,
            "--with": options.packages,
            "--": options.args,
            "--ranks": options.ranks,
            "--launcher": options.launcher,
            "--budget": options.budget is not None,
        }
        return [flag for flag, value in flags.items() if value]

    @property
    def heading(self) -> str:
        """What people read as its title. `title` also names its comment, and so stays as it is."""
        if "title" in self.recipe or not (self.recipe_path or self.repeats):
            return short_hashes(plain(self.title))
        if len(self.patches) == 1 and self.patches[0].subject:
            return plain(self.patches[0].subject)
        names = [split_question_key(key) for key in self.all_questions]
        kind, first = names[0]
        more = sum(other == kind for other, _ in names) - 1
        if any(table.get("command") == first for table in self.recipe.get(kind, [])):
            first = title_of_command(first)
        return one_line(plain(name_in_file(first) or first)) + (f" and {more} more" if more else "")


@stored("Brief", "status exit_code outcomes release left_out stands_for")
class Brief(NamedTuple):
    """The file `outcome.json`: a finished run's result, so that a listing need not judge it."""

    status: Colour
    exit_code: ExitCode | None
    outcomes: dict[str, int]
    release: str = ""  # of the console that judged it
    left_out: list[str] = []  # questions that a rerun did not repeat
    stands_for: str = ""  # the run before, if a rerun found that all of it still holds

    @property
    def is_current(self) -> bool:
        """Another release's is a record of what was said then, and is never overwritten."""
        return self.release == VERSION

    @property
    def in_words(self) -> str:
        return ", ".join(f"{number} {outcome}" for outcome, number in self.outcomes.items())


class Unfinished(StrEnum):
    """The status of a run that has no brief, or none to trust."""

    RUNNING = "running"  # some console is following it
    DETACHED = "detached"
    DAMAGED = "damaged"


class PatchFile(NamedTuple):
    """Names a file in a run's folder `patches`."""

    patch: str | None  # None stands for the base patches
    is_series: bool = False  # for `git am`; otherwise one diff, to show
    is_trigger: bool = False  # `patch` is then its file


class StoredRun:
    """A run's folder, or an unpacked bundle. Its manifest and jobs never change once written."""

    def __init__(self, path: Path, bundle: Path | None = None) -> None:
        self.path = path
        self.bundle = bundle  # the file that it was unpacked from
        self.is_bundle = bundle is not None
        _refuse_newer_format(path)
        self.manifest = read_record(Manifest, path / "run.json")
        self.id = self.manifest.id
        if not re.fullmatch(r"\w[\w-]{0,99}", str(self.id)):  # files are named after it
            raise Damaged(path / "run.json", "its id is not one that the console gives")
        self._brief_file = path / "outcome.json"

    def hold(self) -> Self:
        """Keeps `clean` off it until this process ends."""
        if not home.hold(self.path / "run.json"):
            raise ConsoleError(f"Run {self.id} has just been removed by `console clean`.")
        return self

    def job_folders(self) -> list[StoredJob]:
        """Whatever state they are in."""
        return [StoredJob(path) for path in sorted(self.path.glob("parts/[0-9]*"))]

    def jobs(self) -> list[StoredJob]:
        """Raises if one is lost, since it may have been the one that was red."""
        jobs = [job for job in self.job_folders() if job.path.is_dir() and os.listdir(job.path)]
        names = [job.path.name for job in jobs]
        lost = [f"parts/{name}" for name in self.manifest.job_folders if name not in names]
        lost += [f"parts/{job.path.name}/job.json" for job in jobs if not job.spec.exists()]
        if not names or not names[-1].startswith(f"{len(names) - 1:03}-"):
            lost.append("a folder in parts")
        if lost:
            raise Damaged(self.path, f"it lacks {lost[0]}")
        return jobs

    def refuse_if_damaged(self) -> None:
        for job in self.jobs():
            job.refuse_if_cut()
        for patch in self.manifest.patches:
            if patch.commit and not (diff := self.path_of(PatchFile(patch.name))).exists():
                raise Damaged(self.path, f"it lacks patches/{diff.name}")

    def add_job(self, masked_job: Job) -> None:
        _write_job(self.path, _folder_name(len(self.jobs()), masked_job), masked_job)

    def path_of(self, file: PatchFile) -> Path:
        if file.is_trigger:
            number = list(self.manifest.triggers).index(str(file.patch))
            return self.path / "patches" / f"trigger-{number}.diff"
        names = [patch.name for patch in self.manifest.patches]
        stem = "base" if file.patch is None else names.index(file.patch)
        suffix = "mbox" if file.is_series else "diff"
        return self.path / "patches" / f"{stem}.{suffix}"

    def diff(self, patch: str, is_trigger: bool = False) -> str:
        path = self.path_of(PatchFile(patch, is_trigger=is_trigger))
        return path.read_bytes().decode(errors="replace") if path.exists() else ""

    def change_of(self, patch: Patch) -> str:
        """Its `change_id`. A run from before those has only the patch as it was applied."""
        if patch.change or not (path := self.path_of(PatchFile(patch.name))).exists():
            return patch.change
        return (STACKED if patch.on else "") + change_id(path.read_bytes())

    @property
    def brief(self) -> Brief | None:
        try:
            return read_record(Brief, self._brief_file)
        except ConsoleError:  # absent or damaged; following the run writes it anew
            return None

    def save_brief(self, brief: Brief) -> None:
        write_json(self._brief_file, to_data(brief))

    def forget_brief(self) -> None:
        self._brief_file.unlink(missing_ok=True)

    @property
    def status(self) -> Colour | Unfinished:
        try:
            self.refuse_if_damaged()
        except ConsoleError:
            return Unfinished.DAMAGED
        if brief := self.brief:
            return brief.status
        if any(Lock(job.lock).is_held() for job in self.jobs()):
            return Unfinished.RUNNING
        return Unfinished.DETACHED

    @property
    def is_over(self) -> bool:
        return all(job.contact().is_over for job in self.jobs())

    def host_names(self) -> list[str]:
        """Also of a run with a kind of question that this release does not know."""
        specs = [read_json(job.spec) for job in self.jobs()]
        with reporting_damage(self.path):
            return list(dict.fromkeys(spec.get("host").get("name") for spec in specs if spec))

    def in_words(self, brief: Brief | None) -> str:
        words = [brief.in_words] if brief and brief.outcomes else []
        if self.manifest.is_partial:
            words.append("in part")
        return ", ".join(words)

    def refuse_if_bundle(self, action: str) -> None:
        if self.is_bundle:
            raise ConsoleError(
                f"A bundle cannot be used to {action}. Repeat it first, with `console rerun`."
            )


def _refuse_newer_format(path: Path) -> None:
    manifest = read_json(path / "run.json")
    version = manifest.get("format") if isinstance(manifest, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise ConsoleError(
            f"{path} has format {version}, from a newer console. Upgrade patch-console."
        )


def new_id() -> str:
    """It also names jobs on hosts that several machines use, and so has 40 random bits."""
    minute, number = time.strftime("%Y%m%d-%H%M"), int.from_bytes(os.urandom(5))
    while (home.data_dir() / "runs" / f"{minute}-{number:010x}").exists():
        number += 1
    return f"{minute}-{number:010x}"


def _folder_name(number: int, job: Job) -> str:
    name = "-".join(filter(None, job.host.lane))
    return f"{number:03}-{re.sub(r'[^A-Za-z0-9]+', '-', name)[:40]}"


def _write_job(run: Path, name: str, masked_job: Job) -> None:
    draft = StoredJob(run / "parts" / f".{name}")
    draft.path.mkdir(parents=True, exist_ok=True)
    write_json(draft.spec, to_data(masked_job))
    draft.path.rename(run / "parts" / name)


def create_run(
    manifest: Manifest, jobs: list[Job], patch_files: dict[PatchFile, bytes], secrets: Secrets
) -> StoredRun:
    """The run appears whole or not at all, and holds no secret."""
    folders = [_folder_name(number, job) for number, job in enumerate(jobs)]
    manifest = masked(
        manifest._replace(job_folders=folders, sequence=next_order(manifest.id)), secrets
    )
    draft = home.private_dir("runs") / f".{manifest.id}"
    draft.mkdir()
    try:
        write_json(draft / "run.json", to_data(manifest))
        run = StoredRun(draft).hold()
        for name, job in zip(folders, jobs, strict=True):
            _write_job(draft, name, masked(job, secrets))
        (draft / "patches").mkdir()
        for file, content in patch_files.items():
            run.path_of(file).write_bytes(content)
        return StoredRun(draft.rename(draft.with_name(manifest.id)))
    finally:
        remove(draft)


def all_runs(folders: list[Path] | None = None) -> list[StoredRun]:
    """Newest first. One that cannot be read is left out here, and says why when it is named."""
    runs = []
    for path in home.run_folders() if folders is None else folders:
        try:
            runs.append(StoredRun(path))
        except ConsoleError:
            continue
    return sorted(runs, key=lambda run: -run.manifest.order)


def unreadable_runs() -> dict[Path, ConsoleError]:
    """The folders that are named like runs, and that `all_runs` leaves out."""
    errors = {}
    for path in home.run_folders():
        try:
            if RUN_ID.fullmatch(path.name):
                StoredRun(path)
        except ConsoleError as error:
            errors[path] = error
    return errors


def _last_run() -> StoredRun | None:
    """An earlier run's verdict must not pass for that of a later one that cannot be read."""
    folders = may_be_last(home.run_folders())
    runs = all_runs(folders)
    if len(runs) < len(folders):
        runs = all_runs()
        for path, error in unreadable_runs().items():
            minute = path.name[: len("YYYYMMDD-HHMM")]
            if (
                not runs
                or path.name == last_started()
                or (
                    minute >= runs[0].id[: len(minute)]
                    and path.stat().st_mtime >= runs[0].manifest.created
                )
            ):
                raise error
    return runs[0] if runs else None


def find_by_id(name: str) -> StoredRun:
    """By `last`, an id, or the start of one. A rerun with nothing to do gives the run before it."""
    run = _find(name)
    if (brief := run.brief) and brief.stands_for:
        with contextlib.suppress(ConsoleError):  # `clean` has removed it
            return _find(brief.stands_for)
    return run


def _find(name: str) -> StoredRun:
    if name == "last" and (run := _last_run()):
        return run.hold()
    if name.startswith(BATCH_PREFIX):
        raise ConsoleError(
            f"{name} names a batch, and this takes one run. `console export {name}` lists its runs."
        )
    folder = home.data_dir() / "runs" / name
    if RUN_ID.fullmatch(name) and folder.is_dir():
        return StoredRun(folder).hold()
    folders = {path.name: path for path in home.run_folders()}
    matches = [run_id for run_id in folders if run_id.startswith(name)]
    if len(matches) == 1:
        return StoredRun(folders[matches[0]]).hold()
    if matches:
        raise ConsoleError(
            f"{name} starts several runs: {', '.join(matches[-10:])}. Give more of the id."
        )
    advice = "Start one with `console run` or `console demo`."
    if folders:
        advice = f"{suggest(name, reversed(folders))} `console runs` lists them."
    raise ConsoleError(f"There is no run {name!r}. {advice}")
