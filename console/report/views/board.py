"""What Home shows of recipes, and of the jobs that are under way."""

import contextlib
import json
import os
from pathlib import Path
from typing import NamedTuple

from console.base.files import last_line
from console.errors import ConsoleError
from console.model.events import Phase
from console.model.journal_format import is_event
from console.recipe.finding import FoundRecipe
from console.run.store.index.listing import Listed
from console.run.store.jobs import StoredJob
from console.run.store.runs import StoredRun

_UNITS = ((7 * 86400, "w"), (86400, "d"), (3600, "h"), (60, "m"))


class RecipeEntry(NamedTuple):
    found: FoundRecipe
    last: Listed | None
    before: Listed | None  # the run with a verdict before that

    @property
    def has_changed(self) -> bool:
        last, before = self.last, self.before
        if not (last and before and last.has_verdict):
            return False
        is_like_for_like = last.questions == before.questions
        return last.status != before.status or (
            is_like_for_like and last.outcomes != before.outcomes
        )


class OpenJob(NamedTuple):
    run: Listed
    host: str
    is_waiting: bool


def recipe_entries(recipes: list[FoundRecipe], runs: list[Listed]) -> list[RecipeEntry]:
    by_recipe: dict[str, list[Listed]] = {}
    for run in runs:
        by_recipe.setdefault(run.recipe, []).append(run)
    entries = []
    for found in recipes:
        own = by_recipe.get(os.path.realpath(found.path), [])
        before = next((run for run in own[1:] if run.has_verdict), None)
        entries.append(RecipeEntry(found, last=own[0] if own else None, before=before))
    return entries


def open_jobs(runs: list[Listed]) -> list[OpenJob]:
    """In the order in which they were started."""
    jobs = []
    for run in reversed([run for run in runs if run.is_unfinished]):
        with contextlib.suppress(ConsoleError):
            for job in StoredRun(run.path).jobs():
                if not job.contact().is_over:
                    jobs.append(OpenJob(run, job.job().host.name, _is_waiting(job)))
    return jobs


def _is_waiting(job: StoredJob) -> bool:
    """By its last event alone, since a journal can be very long."""
    line = last_line(job.events)
    if line.endswith(b"\n") and is_event(line, Phase):
        return bool(json.loads(line).get("is_waiting"))
    return not line


def short_names(paths: list[Path]) -> dict[Path, str]:
    """Without the folder that they all share."""
    shared = os.path.commonpath([path.parent for path in paths]) if paths else ""
    return {path: os.path.relpath(path, shared) for path in paths}


def age(seconds: float) -> str:
    """Such as `5m` or `3d`."""
    for size, unit in _UNITS:
        if seconds >= size * (2 if unit == "w" else 1):
            return f"{int(seconds // size)}{unit}"
    return "now"
