"""With no `build`: finds out whether the tests compile a changed source by themselves.

The source is made uncompilable for a run. If no result changes, the tests never met the change.
"""

from __future__ import annotations

from ..base.text import listed
from ..judge.tally import Tally
from ..judge.trial_evidence import ExtraSide, Obstacle, TrialEvidence
from ..model.error_texts import error_shape
from ..model.job import EditedTree, split_question_key
from ..model.vocabulary import Experiment, Reason, Side, Status

_KINDS = ("item", "sweep")
MAX_TESTS_TRIED_AGAIN = 10


def unbuilt_sources(evidence: TrialEvidence) -> list[str]:
    """Those that no item or sweep of the patch compiles. Empty while runs are lacking."""
    job, patch = evidence.job, evidence.patch
    if (
        patch is None
        or job.host.environment.build
        or not job.has_experiment(Experiment.UNCOMPILABLE)
    ):
        return []
    unbuilt = sources = patch.compiled_sources
    if not (sources and _telling_tests(evidence)):
        return []
    for trial in job.trials:  # items come first, and may spare a sweep its run
        kind, _ = split_question_key(trial.question)
        if not (unbuilt and trial.patch == patch.name and kind in _KINDS):
            continue
        other = TrialEvidence(job, trial, evidence.job_evidence)
        if other.obstacle or (other.question.find and not other.question.tests):
            continue
        has_run = other.require_all(Side.PATCHED)
        affected = _affected(other, sources, _telling_tests(other)) if has_run else []
        if affected and len(sources) == 1:
            unbuilt = []
        elif affected:
            units: dict[str, list[str]] = {}  # no project uses all of a submodule
            for source in unbuilt:
                units.setdefault(patch.bumped_around(source) or source, []).append(source)
            unmet = [unit for unit in units.values() if not _affected(other, unit, affected)]
            unbuilt = [source for unit in unmet for source in unit]
        if other.is_waiting:
            evidence.wait_for(other)
            return []
    return unbuilt


def not_built(sources: list[str], who: str = "The tests do") -> Obstacle | None:
    if not sources:
        return None
    names = listed([f"`{source}`" for source in sources], 10)
    return Obstacle(
        Reason.NOT_BUILT,
        f"{who} not compile {names}: no result changes when it is made uncompilable. "
        'Give `build`, or `build = "true"` if the change has no bearing on them.',
    )


def uncompilable(evidence: TrialEvidence, sources: list[str]) -> ExtraSide:
    return ExtraSide(EditedTree(evidence.tree(Side.PATCHED), sources).key, "uncompilable")


def _telling_tests(evidence: TrialEvidence) -> list[str]:
    """Those whose result with the patch is steady, and could change."""
    side = evidence.results(Side.PATCHED)
    silent = (Status.SKIPPED, Status.MISSING, Status.NOT_RUN, Status.FLAKY)
    tests = [test for test in side.tests if side.tally(test).status not in silent]
    is_an_item = split_question_key(evidence.trial.question)[0] == "item"
    if is_an_item or not evidence.job.has_experiment(Experiment.FULL_REACH):
        return tests
    # What a sweep excuses as an old failure must not vouch for the source.
    base = evidence.results(Side.BASE)
    return [
        test
        for test in tests
        if side.tally(test).passed or not _fails_alike(base.tally(test), side.tally(test))
    ]


def _fails_alike(before: Tally, after: Tally) -> bool:
    return not before.passed and error_shape(before.message or "") == error_shape(
        after.message or ""
    )


def _affected(evidence: TrialEvidence, sources: list[str], tests: list[str]) -> list[str]:
    """The tests whose result changes when these sources cannot be compiled."""
    spoiled = uncompilable(evidence, sources)

    def have_changed(tests: list[str], runs: int) -> list[str]:
        are_in = [evidence.require(spoiled, test, runs) for test in tests]
        if not all(are_in):
            return []
        patched, results = evidence.results(Side.PATCHED), evidence.results(spoiled)
        return [test for test in tests if _differs(patched.tally(test), results.tally(test))]

    changed = have_changed(tests, runs=1)
    if evidence.question.runs > 1 or not changed:
        return changed
    # After one run a side, a flaky test looks the same. So some of them run again.
    again = have_changed(changed[:MAX_TESTS_TRIED_AGAIN], runs=2)
    return [*again, *changed[MAX_TESTS_TRIED_AGAIN:]] if again else []


def _differs(patched: Tally, spoiled: Tally) -> bool:
    if spoiled.status in (Status.NOT_RUN, Status.FLAKY):
        return False
    if patched.passed or spoiled.passed:
        return not spoiled.passed
    shapes = {error_shape(result.message) for result in patched.results}
    return error_shape(spoiled.message or "") not in shapes
