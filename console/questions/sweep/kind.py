"""A sweep's keys, and its judge. `classify.py` decides the class of each test."""

from __future__ import annotations

import json
import re
import shlex
from collections import Counter
from dataclasses import replace
from typing import Any

from ...judge.answer import TrialKey
from ...judge.job_evidence import SideResults
from ...judge.trial_evidence import Obstacle, TrialEvidence
from ...model import values
from ...model.values import Key
from ...model.vocabulary import Colour, Reason, Side, Status
from ..kind import (
    COMMON_KEYS,
    PYTEST_KEYS,
    SANITIZER_KEYS,
    QuestionKind,
    RecipeTable,
    check_rank_keys,
    check_sanitizer_keys,
)
from ..unbuilt import not_built, unbuilt_sources
from .answer import SweepAnswer
from .budget import too_slow
from .classify import Classifier
from .old_forms import SweptOldForms
from .wording import DID_NOT_RUN, in_plain_words


class Sweep(QuestionKind[SweepAnswer]):
    name = "sweep"
    plural = "sweeps"
    about = (
        "A [regression sweep](../concepts/sweeps.md) runs many existing tests without and with "
        "the patch, and compares the results."
    )
    keys = {
        "name": Key(values.WORD, "The name of the sweep. Default: its tests and arguments."),
        "tests": Key(
            values.WORDS,
            "The [tests](#naming-tests) to run. Default: everything that pytest collects.",
        ),
        "related": Key(values.FLAG, "Run only the tests that are related to the patch."),
        "budget": Key(
            values.BUDGET,
            "The time to spend on each side. The most closely related tests run first, and "
            'directly related tests always run. Default: `"3m"` in `verify`, otherwise '
            '`"none"`.',
        ),
        "patches": Key(values.WORDS, "The patches to run the sweep for. Default: all."),
        "unstable": Key(
            values.WORDS,
            "Globs for the ids of unreliable tests. Their failures are reported, but never "
            "blamed on a patch.",
        ),
        "flaky_rules": Key(
            values.WORD,
            "A file in the format of PyTorch's `flaky-rules.json`. It works like `unstable`, "
            "but matches failures by their error text.",
        ),
        "why": Key(
            values.WORDS, "Sentences for the summary that explain why you chose these tests."
        ),
        **SANITIZER_KEYS,
        **COMMON_KEYS,
        **PYTEST_KEYS,
    }
    is_split = True
    runs_tests = True

    def read(self, table: RecipeTable) -> str:
        check_sanitizer_keys(table)
        check_rank_keys(table)
        if file := table.values.pop("flaky_rules", None):
            # The values become the Question by their stored names, and this is that field's.
            table.values["rules"] = _read_flaky_rules(table, file)
        words = [*table.values.get("tests", []), shlex.join(table.values.get("args", []))]
        everything = "related tests" if table.values.get("related") else "all tests"
        return " ".join(words).strip() or everything

    def judge(self, evidence: TrialEvidence) -> SweepAnswer:
        base, patched = evidence.results(Side.BASE), evidence.results(Side.PATCHED)
        stopped = too_slow(evidence)
        before, after = _count_statuses(base, but=stopped), _count_statuses(patched, but=stopped)
        old_forms = SweptOldForms(evidence)
        changes = []
        unbuilt = []
        obstacle = None
        if evidence.require_sides([Side.BASE, Side.PATCHED]):
            unbuilt = unbuilt_sources(evidence)
            is_one_of_several = evidence.job.host.machine.shards > 1  # another may compile them
            if not evidence.is_waiting and (is_one_of_several or not unbuilt):
                changes = Classifier(evidence, old_forms).changes()
            obstacle = _nothing_ran(
                {*before, *after}, patched if evidence.patch else base
            ) or _mistyped_entry(base, patched)
            is_green = all(change.colour is Colour.GREEN for change in changes)
            if evidence.patch and is_green and not evidence.is_waiting:
                obstacle = obstacle or _lack_of_evidence(evidence)
        obstacle = evidence.final_obstacle() or obstacle
        return SweepAnswer(
            question=evidence.question,
            patch=evidence.trial.patch,
            host=evidence.job.host.name,
            requests=evidence.requests,
            reason=obstacle.reason if obstacle else None,
            detail=obstacle.detail if obstacle else "",
            patch_at_fault=bool(obstacle and obstacle.patch_at_fault),
            before=before,
            after=after,
            changes=changes,
            unbuilt=unbuilt,
            yardsticks=evidence.yardsticks,
            changed_expectations=old_forms.changed_expectations,
            changed_files=[file.path for file in evidence.patch.files] if evidence.patch else [],
            too_slow=sorted(stopped),
            base_shards=[base],
            patched_shards=[patched],
        )

    def combine(self, answers: list[SweepAnswer]) -> list[SweepAnswer]:
        shards: dict[TrialKey, list[SweepAnswer]] = {}
        for answer in answers:
            shards.setdefault(answer.key, []).append(answer)
        return [_unless_unbuilt(_merge_shards(alike), alike) for alike in shards.values()]

    def summarise(self, answers: list[SweepAnswer]) -> str:
        return in_plain_words(answers)


def _read_flaky_rules(table: RecipeTable, file: str) -> list[dict[str, Any]]:
    found = table.read_file(file, "rules file")
    if found is None:
        return []
    path, text = found
    try:
        rules = [{"name": rule["name"], "captures": rule["captures"]} for rule in json.loads(text)]
        for rule in rules:
            if not isinstance(rule["captures"], list):
                raise TypeError("captures is not a list")
            for pattern in (rule["name"], *rule["captures"]):
                re.compile(pattern)
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError, re.error) as error:
        shape = '[{"name": regex, "captures": [regex, ...]}]'
        table.complain(f"{path} is not a list of rules ({error}). Its shape must be {shape}.")
        return []
    return rules


def _count_statuses(side: SideResults, but: set[str]) -> Counter[Status]:
    return Counter([runs[0].status for test, runs in side.results.items() if test not in but])


def _nothing_ran(statuses: set[Status], side: SideResults) -> Obstacle | None:
    if statuses <= DID_NOT_RUN:
        detail = "No test ran on any side. Check the sweep's `tests` and `args`."
        return Obstacle(Reason.NOTHING_RAN, detail + _commonest_error(side))
    return None


def _commonest_error(side: SideResults) -> str:
    errors = Counter(result.message for result in side.all_results() if result.message)
    return f" Most often: {errors.most_common(1)[0][0]}" if errors else ""


def _lack_of_evidence(evidence: TrialEvidence) -> Obstacle | None:
    patched = evidence.results(Side.PATCHED)
    if not any(patched.tally(test).passed_its_checks for test in patched.results):
        detail = f"No test passed with the patch.{_commonest_error(patched)}"
        return Obstacle(Reason.NOTHING_RAN, detail)
    return evidence.unseen_kernels()


def _mistyped_entry(base: SideResults, patched: SideResults) -> Obstacle | None:
    """With arguments such as -k a file may rightly select nothing, but it must be there."""
    collections = [*base.collections.values(), *patched.collections.values()]
    for entry in collections[0].unmatched:
        if all(entry in (collection.without_file or []) for collection in collections):
            return Obstacle(Reason.NOT_COLLECTED, f"{entry}: {collections[-1].unmatched[entry]}")
    return None


def _unless_unbuilt(merged: SweepAnswer, shards: list[SweepAnswer]) -> SweepAnswer:
    """A source is unbuilt if no shard's tests compile it. The changes then say nothing."""
    judged = [shard for shard in shards if shard.reason is None]
    unbuilt = [path for path in merged.unbuilt if all(path in shard.unbuilt for shard in judged)]
    if merged.reason is None and (obstacle := not_built(unbuilt)):
        return replace(merged, reason=obstacle.reason, detail=obstacle.detail, changes=[])
    return replace(merged, unbuilt=[])


def _merge_shards(shards: list[SweepAnswer]) -> SweepAnswer:
    """Any shard's obstacle is the sweep's, but one shard may rightly have no test that passes."""
    obstructed = [shard for shard in shards if shard.reason not in (None, Reason.NOTHING_RAN)]
    sound = [shard for shard in shards if shard.reason is None]
    lead = (obstructed or sound or shards)[0]
    return replace(
        lead,
        before=sum((shard.before for shard in shards), Counter()),
        after=sum((shard.after for shard in shards), Counter()),
        changes=[change for shard in shards for change in shard.changes],
        changed_expectations=[test for shard in shards for test in shard.changed_expectations],
        too_slow=[test for shard in shards for test in shard.too_slow],
        requests=[request for shard in shards for request in shard.requests],
        base_shards=[side for shard in shards for side in shard.base_shards],
        patched_shards=[side for shard in shards for side in shard.patched_shards],
    )
