"""On which hosts a change is proven, whatever branch or file holds it now."""

import sqlite3
from typing import NamedTuple

from console.model.vocabulary import Colour
from console.run.store.index.database import storable, with_index
from console.run.store.index.listing import Listed, list_in
from console.run.store.index.results import judge_lacking

MAX_RUNS = 30  # for each change, the newest


class Proof(NamedTuple):
    """What the latest runs on one host say of a change."""

    host: str
    colour: Colour
    is_proven: bool  # green, and it achieved something. Else green means only that it does no harm
    run: Listed  # the newest that has a say


class _Verdict(NamedTuple):
    run: Listed
    colour: Colour
    proves: bool
    counts: bool


def proofs_of(changes: list[str]) -> dict[str, list[Proof]]:
    """By `change_id`."""

    def look(db: sqlite3.Connection) -> dict[str, list[Proof]]:
        tried: dict[str, list[tuple[Listed, str]]] = {change: [] for change in changes if change}
        for run in list_in(db, thorough=False).runs:
            for patch, change in run.patches.items():
                if change in tried and run.colour and len(tried[change]) < MAX_RUNS:
                    tried[change].append((run, patch))
        judge_lacking(db, {run.id: run for runs in tried.values() for run, _ in runs}.values())
        return {change: _proofs(db, runs) for change, runs in tried.items()}

    return with_index(look)


def _proofs(db: sqlite3.Connection, tried: list[tuple[Listed, str]]) -> list[Proof]:
    """Each question has its latest verdict, so a green run of some hides no red one of others."""
    latest: dict[str, dict[tuple[str, str], _Verdict]] = {}  # by host, then recipe and question
    still_asked: dict[str, set[str | None]] = {}  # by recipe
    for run, patch in tried:
        asked = still_asked.setdefault(run.recipe, set(map(storable, run.all_questions)))
        for host, question, colour, proves, counts in db.execute(
            "SELECT host, question, colour, proves, counts FROM verdicts "
            "WHERE run = ? AND patch = ?",
            (run.id, storable(patch)),
        ):
            if question in asked or not run.recipe_path:
                verdict = _Verdict(run, Colour(colour), bool(proves), bool(counts))
                latest.setdefault(host, {}).setdefault((run.recipe, question), verdict)
    return [_proof(host, list(verdicts.values())) for host, verdicts in sorted(latest.items())]


def _proof(host: str, verdicts: list[_Verdict]) -> Proof:
    proves = any(verdict.proves for verdict in verdicts)
    # A rival's failure is excused in its run. It still shows that this change fixed nothing.
    weighed = [verdict for verdict in verdicts if verdict.counts or not proves]
    for colour in (Colour.RED, Colour.UNDECIDED, Colour.PENDING):
        if worst := [verdict for verdict in weighed if verdict.colour is colour]:
            return Proof(host, colour, is_proven=False, run=worst[0].run)
    return Proof(host, Colour.GREEN, is_proven=proves, run=verdicts[0].run)
