"""What `explain` makes of one hunk, on the pure judge."""

import pytest

from console.model import events as ev
from console.model.job import Ablation, FixedItem
from console.model.vocabulary import Reason
from tests.support.simulation import TEST, job_for, simulate

CANNOT_IMPORT = {"status": "failed", "message": "in any words", "is_import_error": True}


def explained(without, whole="passed", trees=None, **options):
    trees = {"item:bug": "without"} if trees is None else trees
    job = job_for()._replace(
        trials=[],
        fixed_items=[FixedItem("item:bug", "fix", tree="patched", tests=[TEST], runs=3)],
        ablations=[Ablation("fix", "lib.txt", "@@ -1 +1 @@", trees)],
    )
    judgement, _ = simulate(job, lambda run: whole if run.tree == "patched" else without, **options)
    return judgement.hunks[0]


@pytest.mark.parametrize(
    ("without", "verdict"),
    [
        ("failed", "needed"),
        ("skipped", "needed"),
        ("passed", "not_needed"),
        ("uncollectable", "not_separable"),
        (CANNOT_IMPORT, "not_separable"),
        (CANNOT_IMPORT | {"shows_expect": True}, "needed"),  # the import error is the bug
    ],
)
def test_the_verdict(without, verdict):
    hunk = explained(without)
    assert (hunk.verdict, hunk.needed_by) == (verdict, [TEST] if verdict == "needed" else [])


def test_a_rest_that_does_not_apply_or_build_is_not_separable():
    failure = ev.TreeFailed("without", Reason.BUILD_FAILED, "")
    assert explained("passed", trees={}).verdict == "not_separable"
    assert explained("passed", events=[failure]).verdict == "not_separable"


def test_nothing_is_known_without_a_sound_experiment():
    assert explained("failed", whole="failed").verdict == "unknown"
    assert explained("failed", events=[ev.JobHalted(Reason.CANCELLED)]).verdict == "unknown"
