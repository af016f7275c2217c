"""Gives a question what it needs in order to find its tests, or to put them in order."""

import functools

from console.model.job import Patch, Question
from console.model.settings import SweepSettings
from console.model.ties import ALL_FILES, Tie
from console.model.vocabulary import Find
from console.run.planning.related.sources import Sources
from console.run.planning.related.ties import TieFinder, edited_functions, in_order
from console.trees.repository import Repository


class TiePlanner:
    """Hosts and questions share what it has found for a patch."""

    def __init__(self, git: Repository) -> None:
        self._git = git
        self._sources = functools.cache(self._read_sources)
        self._all_ties = functools.cache(self._find_all_ties)

    def with_ties(self, question: Question, tried: list[Patch]) -> Question:
        patches = [patch for patch in tried if patch.commit]
        if question.find is Find.CHANGED:
            return self._with_edits(question, tried[0])
        is_related = question.settings_as(SweepSettings).related
        if not (is_related or question.budget):
            return question
        ties = [tie for patch in patches for tie in self._all_ties(patch.base, patch.commit)]
        if not (is_related and patches):
            ties = [*(tie for tie in ties if tie.path != ALL_FILES), Tie(ALL_FILES)]
        return question._replace(ties=in_order(ties))

    def _with_edits(self, question: Question, patch: Patch) -> Question:
        git, old, new = self._git, patch.base, patch.commit
        paths = list(dict.fromkeys(file.path for file in patch.files if file.is_test))
        if not paths:
            return question
        return question._replace(
            ties=TieFinder(git, old, new, paths, self._sources(old, new)).by_imports(),
            edited_functions=edited_functions(git, old, new, paths),
        )

    def _read_sources(self, old: str, new: str) -> Sources:
        return Sources(self._git, new, self._git.changes(old, new))

    def _find_all_ties(self, old: str, new: str) -> list[Tie]:
        changed = list(self._git.changes(old, new))
        return TieFinder(self._git, old, new, changed, self._sources(old, new)).all_ties()
