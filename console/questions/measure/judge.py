"""Takes a measure through its schedule, one process at a time, until no case is unclear."""

from __future__ import annotations

import math

from ...judge.earlier_runs import earlier_runs, still_count
from ...judge.run_request import Step
from ...judge.tally import is_failure, tally
from ...judge.trial_evidence import AnySide, ExtraSide, Obstacle, TrialEvidence
from ...model.events import Result
from ...model.file_kinds import is_prose, is_shared_config
from ...model.job import EarlierRun, EditedTree
from ...model.settings import MeasureSettings
from ...model.vocabulary import MeasureOutcome, Reason, Side
from ..unbuilt import not_built, uncompilable
from . import schedule
from .answer import MeasureAnswer
from .cases import Case, EarlierSamples, Rule, judge_cases
from .schedule import Schedule


class MeasureJudge:
    """For one trial. Patches may share a tree, but never a process: each alternates by itself."""

    def __init__(self, evidence: TrialEvidence) -> None:
        self._evidence = evidence
        self._patch = evidence.trial.patch or ""
        self._settings = evidence.question.settings_as(MeasureSettings)
        self._before, self._inputs = self._with_inputs_of_patch()
        self._shared = [file.path for file in evidence.trial.benchmark] + self._inputs
        self._old, self._new = self._results(self._before), self._results(Side.PATCHED)
        self._runs = sorted(self._old + self._new, key=lambda result: result.process)
        self._samples = [result.sample for result in self._runs if result.sample]
        self._schedule = self._choose_schedule()
        self._rule = Rule(self._settings.margin, self._settings.better, self._settings.value_column)

    def answer(self) -> MeasureAnswer:
        evidence = self._evidence
        obstacle = self._outside_obstacle()
        has_failed = any(map(is_failure, self._runs))
        cases = []
        if not has_failed:
            cases = judge_cases(self._samples, self._schedule, self._rule, self._earlier_samples())
        if obstacle and obstacle.patch_at_fault and not self._old:
            self._require(self._before, is_warm_up=True)  # it is to blame only if the base builds
        elif obstacle is None:
            obstacle = self._after_failure() if has_failed else self._go_on(cases)
        obstacle = evidence.final_obstacle() or (None if evidence.is_waiting else obstacle)
        return MeasureAnswer(
            question=evidence.question,
            patch=evidence.trial.patch,
            host=evidence.job.host.name,
            requests=evidence.requests,
            reason=obstacle.reason if obstacle else None,
            detail=obstacle.detail if obstacle else "",
            patch_at_fault=bool(obstacle and obstacle.patch_at_fault),
            is_rival=evidence.trial.is_rival,
            rule=self._rule,
            cases=cases,
            alternates=self._schedule.alternates,
            samples=self._samples,
            before=tally(self._old),
            after=tally(self._new) if evidence.patch else None,
            shared=self._shared,
            own_scripts=self._scripts_that_differ(),
            is_unloaded=self._is_unloaded(),
            results=self._results_to_keep(),
        )

    # Reading

    def _results(self, side: AnySide) -> list[Result]:
        found = self._evidence.results(side).all_results()
        own = self._patch, side is Side.PATCHED  # the two sides may be one tree
        return [r for r in found if r.sample and (r.sample.patch, r.sample.is_after) == own]

    def _results_to_keep(self) -> list[Result]:
        """A failure that only the patch has, or else the samples less warm-ups and half a pair."""
        if any(map(is_failure, self._runs)):
            is_of_patch = any(map(is_failure, self._new)) and not any(map(is_failure, self._old))
            return self._new if is_of_patch else []
        counting = [
            run for turn, run in zip(self._schedule.turns, self._runs) if not turn.is_warm_up
        ]
        return counting[: len(counting) // 2 * 2] if self._schedule.alternates else counting

    def _earlier(self) -> list[EarlierRun]:
        evidence = self._evidence
        own = evidence.trial.question, evidence.tree(Side.PATCHED)
        found = earlier_runs(evidence.job, evidence.job_evidence)
        return [run for run in found if (run.question, run.tree) == own]

    def _earlier_samples(self) -> list[EarlierSamples]:
        series = []
        for run in self._earlier():
            samples = [result.sample for result in run.results if result.sample]
            is_alike = all(sample.can_swap == self._schedule.alternates for sample in samples[:1])
            if is_alike and not any(map(is_failure, run.results)):
                series.append(EarlierSamples(samples, are_added=not run.is_before_edit))
        return series

    def _earlier_failure(self) -> Obstacle | None:
        for run in self._earlier():
            if any(map(is_failure, run.results)) and still_count(run.results, [], []):
                detail = "It failed with the patch in an earlier run, and then ran."
                return Obstacle(Reason.COMMAND_FAILED, detail)
        return None

    def _with_inputs_of_patch(self) -> tuple[AnySide, list[str]]:
        """A changed data file that only the benchmark opens, as a list of shapes, is part of it."""
        evidence, patch = self._evidence, self._evidence.patch
        side: AnySide = Side.BASE
        inputs: list[str] = []
        while patch and self._settings.benchmark_files is None:
            # Only up to its first process, so that later ones cannot change the side.
            first = min((result.process for result in self._results(side)), default=math.inf)
            opened = [files for files in evidence.results(side).opened if files.process <= first]
            found = {path for files in opened for path in files.by_tests}
            found -= {path for files in opened for path in files.by_code}
            found -= {*inputs, *(file.path for file in evidence.trial.benchmark)}
            if not (more := [path for path in patch.data_files if path in found]):
                break
            inputs = inputs + more
            tree = EditedTree(evidence.tree(Side.BASE), inputs, evidence.tree(Side.PATCHED))
            side = ExtraSide(tree.key, evidence.label(Side.BASE))
        return side, inputs

    def _choose_schedule(self) -> Schedule:
        question = self._evidence.question
        can_swap = not self._samples or self._samples[0].can_swap
        plan = schedule.alternating if can_swap else schedule.in_blocks
        return plan(question.runs, question.max_runs)

    def _outside_obstacle(self) -> Obstacle | None:
        evidence = self._evidence
        if failed := evidence.job_evidence.failed_trees.get(evidence.tree(self._before)):
            return evidence.obstacle or Obstacle(failed.reason, failed.detail)
        return evidence.obstacle or evidence.wrong_import(self._before)

    def _changed_code(self) -> list[str]:
        patch = self._evidence.patch
        paths = [file.path for file in patch.files] if patch else []
        return [path for path in paths if not (path in self._shared or is_prose(path))]

    def _scripts_that_differ(self) -> list[str]:
        return [path for path in self._changed_code() if path in self._evidence.question.scripts]

    def _is_unloaded(self) -> bool:
        """Whether the patch is all Python, and the benchmark imported none of it."""
        code = self._changed_code()
        if not (code and self._new) or self._scripts_that_differ():
            return False
        loaded = {module.source for module in self._evidence.results(Side.PATCHED).modules.values()}
        return all(path.endswith(".py") and path not in loaded for path in code)

    # Asking

    def _require(self, side: AnySide, is_warm_up: bool, to_come: int = 1) -> None:
        step = Step(self._patch, side is Side.PATCHED, is_warm_up)
        self._evidence.require_step(side, step, to_come)

    def _go_on(self, cases: list[Case]) -> Obstacle | None:
        done, turns = len(self._runs), self._schedule.turns
        if self._evidence.patch is None:
            return self._without_a_patch()
        if lacking := self._lack_of_numbers():
            return lacking
        is_unclear = any(case.outcome is MeasureOutcome.UNCLEAR for case in cases)
        if done == len(turns) or (done in self._schedule.looks and not is_unclear):
            return self._earlier_failure() or self._code_in_the_benchmark(cases) or self._unbuilt()
        turn = turns[done]
        look = next(count for count in self._schedule.looks if count > done)
        side = Side.PATCHED if turn.is_after else self._before
        self._require(side, turn.is_warm_up, to_come=look - done)
        return None

    def _without_a_patch(self) -> Obstacle:
        if not self._samples:
            self._require(self._before, is_warm_up=True)
        cases = sum(len(sample.readings) for sample in self._samples)
        detail = f"There is no patch to compare with. Cases found on the base: {cases}."
        return self._lack_of_numbers() or Obstacle(Reason.NO_NUMBER, detail)

    def _lack_of_numbers(self) -> Obstacle | None:
        for side, results in ((self._before, self._old), (Side.PATCHED, self._new)):
            for sample in (result.sample for result in results):
                if sample and not sample.readings:
                    label = self._evidence.label(side)
                    return Obstacle(Reason.NO_NUMBER, f"On {label}: {sample.problem}")
        counts = {result.tests_run for result in self._runs}
        is_wall_time = not (self._settings.pattern or self._settings.results)
        if is_wall_time and len(counts) > 1:
            detail = "Its runs did not all run the same number of tests, so their times differ."
            return Obstacle(Reason.NO_NUMBER, detail)
        return None

    def _after_failure(self) -> Obstacle | None:
        """The patch is to blame if the command fails twice with it, and then works without it."""
        if self._evidence.patch is None:
            return Obstacle(Reason.COMMAND_FAILED, "It fails on the base.")
        if any(map(is_failure, self._old)):
            if not self._new:
                self._require(Side.PATCHED, is_warm_up=True)
            if any(map(is_failure, self._new)):
                advice = ""
                if any("No such file" in result.message for result in self._old):
                    advice = " A side has no file that git ignores, unless a `build` makes it."
                return Obstacle(Reason.COMMAND_FAILED, f"It fails without the patch too.{advice}")
            advice = (
                " The patch's copy of the benchmark may need the patch." if self._shared else ""
            )
            return Obstacle(Reason.COMMAND_FAILED, f"It fails without the patch.{advice}")
        since = self._runs[list(map(is_failure, self._runs)).index(True) :]
        if len(since) > 1 and not is_failure(since[1]):
            return Obstacle(Reason.COMMAND_FAILED, "It failed once with the patch, and then ran.")
        if len(since) < 3:
            self._require(Side.PATCHED if len(since) == 1 else self._before, is_warm_up=True)
        return Obstacle(Reason.COMMAND_FAILED, "It fails only with the patch.", patch_at_fault=True)

    def _code_in_the_benchmark(self, cases: list[Case]) -> Obstacle | None:
        """A change to a file that both sides share is not measured, so it must not be the point."""
        evidence, patch = self._evidence, self._evidence.patch
        tests = {file.path for file in patch.files if file.is_test} if patch else set()
        tests.difference_update(evidence.question.scripts)
        edited = [file for file in evidence.trial.benchmark if not file.is_new]
        is_worse = any(case.outcome is MeasureOutcome.WORSE for case in cases)
        doubtful = [file.path for file in edited if file.is_a_guess and not is_worse]
        if all(map(is_shared_config, self._changed_code())):
            paths = [*(file.path for file in edited), *self._inputs]
            doubtful += [path for path in paths if not (path in tests or is_prose(path))]
        if not doubtful:
            return None
        return Obstacle(
            Reason.BENCHMARK_CHANGED,
            f"Both sides ran the patch's `{doubtful[0]}`, which may be the code under test. "
            "Name the benchmark's own files in `benchmark_files`; `[]` is none.",
        )

    def _unbuilt(self) -> Obstacle | None:
        """With no `build`, the benchmark must compile the changed sources by itself."""
        evidence, patch = self._evidence, self._evidence.patch
        if patch is None or evidence.job.host.environment.build:
            return None
        if not (sources := [path for path in patch.compiled_sources if path not in self._shared]):
            return None
        spoiled = uncompilable(evidence, sources)
        if not (results := self._results(spoiled)):
            self._require(spoiled, is_warm_up=True)
        has_numbers = any(result.sample and result.sample.readings for result in results)
        return not_built(sources, "The benchmarks do") if has_numbers else None
