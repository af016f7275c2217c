"""On which hosts a change is proven, whatever branch or file holds it now."""

import sqlite3
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from console.model.job import Lane
from console.model.vocabulary import PASSES, Colour, Reason
from console.run.store.index.database import storable, with_index
from console.run.store.index.listing import Listed, list_in
from console.run.store.index.results import judge_lacking

MAX_RUNS = 10  # for each change and recipe, on each set of lanes
_NOT_SET_UP = (Reason.SETUP_FAILED, Reason.HOST_LACKS, Reason.COLLECTION_ERROR)


class Proof(NamedTuple):
    """What the latest runs in one lane say of a change."""

    lane: Lane
    colour: Colour
    is_proven: bool  # green, and it achieved something. Else green means only that it does no harm
    run: Listed  # the newest that has a say


class _Asked(NamedTuple):
    recipe: str
    question: str
    part: int  # a stack is asked about each of its parts
    parts: int


class _Verdict(NamedTuple):
    run: Listed
    colour: Colour | None  # None: it was cancelled, or its host was down
    proves: bool
    counts: bool
    software: str  # of the host; empty if that is unknown
    conditions: str  # equal for two runs that differ only by luck
    is_lasting: bool  # it holds a failure that a lucky run does not wash out
    earlier_runs: str  # the ids of those whose results it has weighed
    reason: str | None

    @property
    def was_not_set_up(self) -> bool:
        """Whether its host could not run the tests, which says nothing of the patch."""
        return self.colour is None or (self.colour is not Colour.RED and self.reason in _NOT_SET_UP)

    def outlasts(self, later: "_Verdict") -> bool:
        if later.was_not_set_up:  # it must not hide a bad result, since a proof may outweigh it
            return not (self.was_not_set_up or self.colour is Colour.GREEN)
        is_luck = later.colour is Colour.GREEN and later.conditions == self.conditions
        return self.is_lasting and is_luck and self.run.id not in later.earlier_runs


def proofs_of(
    changes: list[str], is_of_project: Callable[[Listed], bool] = lambda _: True
) -> dict[str, list[Proof]]:
    """By `change_id`, which the same small edit may have in two projects."""

    def look(db: sqlite3.Connection) -> dict[str, list[Proof]]:
        tried: dict[str, list[tuple[Listed, list[str]]]] = {
            change: [] for change in changes if change
        }
        counts: Counter[tuple[str, ...]] = Counter()
        for run in list_in(db, thorough=False).runs:
            for change, parts in run.changes.items():
                key = (change, run.recipe, *map(str, run.lanes))
                if change in tried and run.colour and counts[key] < MAX_RUNS and is_of_project(run):
                    counts[key] += 1
                    tried[change].append((run, parts))
        judge_lacking(db, {run.id: run for runs in tried.values() for run, _ in runs}.values())
        return {change: _proofs(db, runs) for change, runs in tried.items()}

    return with_index(look)


def _proofs(db: sqlite3.Connection, tried: list[tuple[Listed, list[str]]]) -> list[Proof]:
    """Each question has its latest verdict, so a green run of some hides no red one of others."""
    latest: dict[Lane, dict[_Asked, _Verdict]] = {}
    still_asked: dict[str, set[str | None]] = {}  # by recipe
    never_run: dict[str, set[str]] = {}
    untried_variants: dict[str, set[str]] = {}
    newest_software: dict[tuple[str, Lane], str] = {}  # by recipe and lane
    for run, parts in tried:
        asked = still_asked.setdefault(run.recipe, set(map(storable, run.all_questions)))
        never_run.setdefault(run.recipe, set(run.all_questions)).difference_update(run.questions)
        untried = untried_variants.setdefault(run.recipe, set(run.all_variants))
        untried.difference_update(run.variants if run.has_verdict else ())
        numbers = {storable(part): number for number, part in enumerate(parts)}
        for patch, host, variant, question, colour, *facts in db.execute(
            "SELECT patch, host, variant, question, colour, proves, counts, software, conditions, "
            "is_lasting, earlier_runs, reason FROM verdicts WHERE run = ?",
            (run.id,),
        ):
            if patch not in numbers:
                continue
            key = _Asked(run.recipe, question, numbers[patch], len(parts))
            lane = Lane(host, variant)
            in_lane = latest.setdefault(lane, {})
            later = in_lane.get(key)
            verdict = _Verdict(run, colour and Colour(colour), *facts)
            if patch != storable(parts[-1]):  # it speaks for the stack only as far as the top ran
                at_top = _passes(db, run, lane, storable(parts[-1]))
                if at_top is None:
                    continue
                is_kept = (_passes(db, run, lane, patch, question) or set()) <= at_top
                verdict = verdict._replace(proves=verdict.proves and is_kept)
            if verdict.software:
                now = newest_software.setdefault((run.recipe, lane), verdict.software)
                if verdict.colour is Colour.GREEN and verdict.software != now:
                    verdict = verdict._replace(colour=Colour.UNDECIDED)  # the host has changed
            has_a_say = later is None or later.colour is None or verdict.outlasts(later)
            if (question in asked or not run.recipe_path) and has_a_say:
                in_lane[key] = verdict
    proofs = []
    for lane, by_question in sorted(latest.items()):
        standing = _without_mended_setups(list(by_question.values()))
        begun = {verdict.run.recipe for verdict in standing if verdict.colour}
        verdicts = [verdict for verdict in standing if verdict.run.recipe in begun]
        if verdicts:
            is_whole = not any(never_run[recipe] or untried_variants[recipe] for recipe in begun)
            proofs.append(_proof(lane, verdicts, is_whole))
    return proofs


def _passes(
    db: sqlite3.Connection, run: Listed, lane: Lane, patch: str | None, question: str | None = None
) -> set[int] | None:
    """The tests that passed with a patch. None if nothing ran with it."""
    rows = db.execute(
        "SELECT test, status FROM sides JOIN results USING (result_set) WHERE run = ? AND host = ? "
        "AND variant = ? AND patch = ? AND side = 'patched' AND question = coalesce(?, question)",
        (run.id, *lane, patch, question),
    ).fetchall()
    return {test for test, status in rows if status in PASSES} if rows else None


def _without_mended_setups(verdicts: list[_Verdict]) -> list[_Verdict]:
    """A later proof shows that the host works now. But what its own recipe asks must yet run."""
    proofs = [verdict for verdict in verdicts if verdict.proves]

    def is_mended(failure: _Verdict) -> bool:
        later = [proof for proof in proofs if proof.run.order > failure.run.order]
        if failure.reason in (Reason.HOST_LACKS, Reason.COLLECTION_ERROR):  # of only some tests
            later = [proof for proof in later if proof.software != failure.software]
        return bool(later) and all(proof.run.recipe != failure.run.recipe_path for proof in proofs)

    return [verdict for verdict in verdicts if not (verdict.was_not_set_up and is_mended(verdict))]


def _proof(lane: Lane, verdicts: list[_Verdict], is_whole: bool) -> Proof:
    proves = any(verdict.proves for verdict in verdicts)
    # A rival's failure is excused in its run. It still shows that this change fixed nothing.
    weighed = [verdict for verdict in verdicts if verdict.counts or not proves]
    if red := [verdict for verdict in weighed if verdict.colour is Colour.RED]:
        return Proof(lane, Colour.RED, is_proven=False, run=red[0].run)
    in_doubt = [verdict for verdict in weighed if verdict.colour is not Colour.GREEN]
    if in_doubt or not is_whole:
        return Proof(lane, Colour.UNDECIDED, is_proven=False, run=(in_doubt or verdicts)[0].run)
    return Proof(lane, Colour.GREEN, is_proven=proves, run=verdicts[0].run)
