"""Keeps Home's facts fresh, in threads."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from console.authoring.local_patches import Fit, Kind, LocalPatch, LocalPatches, named_patch
from console.errors import ConsoleError
from console.recipe.finding import FoundRecipe, find_recipes
from console.report.views.board import OpenJob, RecipeEntry, open_jobs, recipe_entries
from console.run.planning.staleness import Drift, drift_since
from console.run.store.index.listing import Listed, list_runs
from console.run.store.index.proofs import Proof, proofs_of
from console.run.store.rentals import Rental, all_rentals
from console.run.store.runs import StoredRun
from console.trees.sources import work_tree_around

RUNS_SECONDS = 1
GIT_SECONDS = 20
FIRST_READ_SECONDS = 0.2  # with no index yet, the newest runs show after this long
FIRST_WAIT_SECONDS = 0.6
REST = 10  # a slow look is followed by a longer pause, of up to this many times its length


@dataclass
class Facts:
    """A thread replaces a field as a whole, so the screen can read any of them at any time."""

    recipes: list[FoundRecipe] | None = None  # None until they have been looked for
    runs: list[Listed] = field(default_factory=list)
    entries: list[RecipeEntry] = field(default_factory=list)
    jobs: list[OpenJob] = field(default_factory=list)
    rentals: list[Rental] = field(default_factory=list)
    has_all_runs: bool = False
    unreadable: list[str] = field(default_factory=list)
    drift: dict[str, list[Drift] | None] = field(default_factory=dict)  # by run, once checked
    patches: list[LocalPatch] | None = None
    proofs: dict[str, list[Proof]] = field(default_factory=dict)  # by change
    problem: str = ""  # why the last look failed
    root: str = ""  # of the repository, or else the folder

    def is_of_project(self, run: Listed) -> bool:
        return run.root == self.root or f"{run.anchor}/".startswith(f"{self.root.rstrip('/')}/")


class _Loop(threading.Thread):
    """Looks now and then while Home is in sight, and at once when it is woken."""

    def __init__(self, survey: "Survey", look: Callable[[], None], seconds: float) -> None:
        super().__init__(daemon=True)
        self.wake = threading.Event()
        self._survey = survey
        self._look = look
        self._seconds = seconds

    def run(self) -> None:
        pause: float = self._seconds
        while True:
            was_woken = self.wake.wait(pause)
            self.wake.clear()
            if self._survey.is_stopped:
                return
            if was_woken or self._survey.is_in_sight:
                started = time.monotonic()
                try:
                    self._look()
                except Exception as error:  # the next look tries again
                    self._survey.distrust(error)
                rest = REST * (time.monotonic() - started)
                pause = min(max(self._seconds, rest), 3 * self._seconds)


class Survey:
    """`changed` is called from its threads."""

    def __init__(self, folder: Path, changed: Callable[[], object]) -> None:
        self.facts = Facts(root=str(work_tree_around(folder) or folder))
        self._named_patches: list[LocalPatch] = []  # that the user has added
        self.is_in_sight = False
        self.is_stopped = False
        self._folder = folder
        self._changed = changed
        self._patches = LocalPatches(folder)
        self._must_be_thorough = False
        self._has_been_thorough = False
        self._has_first_facts = threading.Event()
        self._entries_lock = threading.Lock()
        self._runs = _Loop(self, self._look_at_runs, RUNS_SECONDS)
        self._git = _Loop(self, self._look_at_git, GIT_SECONDS)

    def start(self, waits: bool) -> None:
        """With `waits`, the first picture has the facts. Beside the drawing they come slowly."""
        self._runs.wake.set()
        self._runs.start()
        self._git.start()
        if waits:
            self._has_first_facts.wait(FIRST_WAIT_SECONDS)

    def look_again(self, thorough: bool = False) -> None:
        self._must_be_thorough |= thorough
        self._runs.wake.set()
        self._git.wake.set()

    def add(self, patch: LocalPatch) -> None:
        if patch.kind is Kind.NAMED:
            self._named_patches = [patch, *self._named_patches]
        self.facts.patches = [patch, *(self.facts.patches or [])]
        self.look_again()

    def distrust(self, error: Exception) -> None:
        """What was found before must not stay on the screen as if it still held."""
        self.facts.drift, self.facts.proofs = {}, {}
        self.facts.problem = str(error) or repr(error)
        self._changed()

    def stop(self) -> None:
        self.is_stopped = True
        self.look_again()

    def _look_at_runs(self) -> None:
        facts = self.facts
        thorough, self._must_be_thorough = self._must_be_thorough, False
        listing = list_runs(thorough, seconds=FIRST_READ_SECONDS * (5 if facts.runs else 1))
        verdicts = [{run.id for run in runs if run.colour} for runs in (facts.runs, listing.runs)]
        has_news = verdicts[0] != verdicts[1] and listing.is_complete
        facts.runs, facts.unreadable = listing.runs, listing.unreadable
        facts.has_all_runs = listing.is_complete
        facts.jobs = open_jobs(listing.runs)
        facts.rentals = all_rentals()
        if facts.recipes is None:
            facts.recipes = find_recipes(self._folder)
        self._join_recipes_to_runs()
        self._has_first_facts.set()
        self._has_been_thorough |= thorough
        if not listing.is_complete:
            self._runs.wake.set()
        if self.is_in_sight and has_news:
            self._git.wake.set()

    def _join_recipes_to_runs(self) -> None:
        with self._entries_lock:
            self.facts.entries = recipe_entries(self.facts.recipes or [], self.facts.runs)
        self._changed()

    def _named_patches_now(self) -> Iterator[LocalPatch]:
        """A file or a range may have changed, and its old proof must not stand for it."""
        for patch in self._named_patches:
            try:
                yield patch if "pr" in patch.table else named_patch(patch.table)
            except ConsoleError as error:
                yield LocalPatch(patch.kind, patch.name, Fit.UNREADABLE, str(error))

    def _look_at_git(self) -> None:
        facts = self.facts
        facts.recipes = find_recipes(self._folder)
        self._join_recipes_to_runs()
        lasts = [entry.last for entry in facts.entries if entry.last and entry.last.colour]
        for run in sorted(lasts, key=lambda run: run.id in facts.drift):
            if self.is_stopped or not self.is_in_sight:
                return
            with contextlib.suppress(ConsoleError):  # it has just been removed
                found = {run.id: drift_since(StoredRun(run.path).manifest)}
                if facts.drift != facts.drift | found:
                    facts.drift = facts.drift | found
                    self._changed()
        patches = list(self._named_patches_now())
        recipes = [found.recipe for found in facts.recipes if found.recipe]
        have_run = {entry.found.path for entry in facts.entries if entry.last}
        for patch in self._patches.find(recipes, have_run):
            if self.is_stopped or not self.is_in_sight:
                return
            patches = [other for other in patches if other.table != patch.table] + [patch]
            if len(patches) > len(facts.patches or []) and not facts.proofs:
                facts.patches = patches
                self._changed()
        if facts.has_all_runs:
            own = {str(path) for patch in patches for path in patch.recipes}
            facts.proofs = proofs_of(
                [patch.change for patch in patches],
                lambda run: (
                    run.recipe_path in own or self._patches.shares_history(run.root, run.base)
                ),
            )
        facts.patches, facts.problem = patches, ""
        self._must_be_thorough |= not self._has_been_thorough  # now that all else is known
        self._changed()
