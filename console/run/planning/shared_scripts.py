"""Makes the sides of a comparison differ in the code, and not in the script that looks at it."""

from collections.abc import Collection

from console.base.git import ABSENT
from console.model.file_kinds import PathTest, is_prose, matcher_of_benchmarks, may_serve_benchmark
from console.model.job import BenchmarkFile, EditedTree, Patch, Question, Trial
from console.model.vocabulary import Side
from console.trees.sides import PatchSplit


def with_shared_benchmark(
    trial: Trial,
    question: Question,
    patch: Patch,
    split: PatchSplit,
    is_test: PathTest,
    files: Collection[str],
) -> Trial:
    """Otherwise an edit to the benchmark would pass for a change in what it measures."""
    globs = question.settings.get("benchmark_files")
    is_benchmark = matcher_of_benchmarks(globs, question.scripts, is_test)
    shared = []
    for path, change in split.changes.items():
        is_sure = is_benchmark(path)
        if is_sure or (globs is None and may_serve_benchmark(path, question.scripts, files)):
            shared.append(BenchmarkFile(path, change.old_mode == ABSENT, is_a_guess=not is_sure))
    before = _base_with([file.path for file in shared], patch, split)
    return trial._replace(sides={Side.BASE: before, Side.PATCHED: patch.commit}, benchmark=shared)


def with_comparable_scripts(
    trial: Trial, question: Question, patch: Patch, split: PatchSplit
) -> Trial:
    """For `same_output`. The script may be the code under test, so each side keeps its own.

    The base gets one that it lacks. One that is edited also meets the new code in its old form.
    """
    scripts = [path for path in question.scripts if path in split.changes]
    new = [path for path in scripts if split.changes[path].old_mode == ABSENT]
    edited = [path for path in scripts if path not in new]
    sides = {Side.BASE: _base_with(new, patch, split), Side.PATCHED: patch.commit}
    if edited and any(not (path in scripts or is_prose(path)) for path in split.changes):
        sides[Side.ORIGINAL] = EditedTree(patch.commit, edited, taken_from=patch.base).key
    return trial._replace(sides=sides)


def _base_with(paths: list[str], patch: Patch, split: PatchSplit) -> str:
    return split.only(paths, f"The scripts of {patch.name} alone") if paths else patch.base
