"""Gives a question what it needs in order to find its tests, or to put them in order."""

import functools

from console.model.job import Patch, Question
from console.model.settings import SweepSettings
from console.model.ties import ALL_FILES, Tie
from console.model.vocabulary import Find
from console.run.planning.related.foreign import is_foreign_test
from console.run.planning.related.sources import Sources
from console.run.planning.related.ties import TieFinder, edited_functions, in_order
from console.trees.repository import Repository


class TiePlanner:
    """Hosts and questions share what it has found for a patch."""

    def __init__(self, git: Repository) -> None:
        self._git = git
        self._sources = functools.cache(self._read_sources)
        self._all_ties = functools.cache(self._find_all_ties)

    def with_ties(self, question: Question, tried: list[Patch], foreign: list[str]) -> Question:
        """No test is sought in the `foreign` submodules, unless the question is about all tests."""
        patches = [patch for patch in tried if patch.commit]
        is_related = question.settings_as(SweepSettings).related
        if is_related or question.find is Find.CHANGED:
            question = question._replace(foreign=foreign)
        folders = tuple(f"{path}/" for path in question.foreign)
        if question.find is Find.CHANGED:
            return self._with_edits(question, tried[0], folders)
        if not (is_related or question.budget):
            return question
        ties = [tie for p in patches for tie in self._all_ties(p.base, p.commit, folders)]
        if not (is_related and patches):
            ties = [*(tie for tie in ties if tie.path != ALL_FILES), Tie(ALL_FILES)]
        return question._replace(ties=in_order(ties))

    def _with_edits(self, question: Question, patch: Patch, foreign: tuple[str, ...]) -> Question:
        git, old, new = self._git, patch.base, patch.commit
        paths = list(dict.fromkeys(file.path for file in patch.files if file.is_test))
        if not paths:
            return question
        own = [path for path in paths if not is_foreign_test(path, foreign)]
        ties = TieFinder(git, old, new, own, self._sources(old, new, foreign)).by_imports()
        return question._replace(
            ties=ties or [Tie(paths[0])],  # with none, every file would be imported
            edited_functions=edited_functions(git, old, new, own),
        )

    def _read_sources(self, old: str, new: str, foreign: tuple[str, ...]) -> Sources:
        return Sources(self._git, new, self._git.changes(old, new), foreign)

    def _find_all_ties(self, old: str, new: str, foreign: tuple[str, ...]) -> list[Tie]:
        changed = [p for p in self._git.changes(old, new) if not is_foreign_test(p, foreign)]
        return TieFinder(self._git, old, new, changed, self._sources(old, new, foreign)).all_ties()
