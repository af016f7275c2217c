"""Runs the real judges against outcomes drawn from a function, with no processes."""

from console.evidence import events as ev
from console.evidence.job import FileChange, Host, Job, Patch, Trial, Unit
from console.evidence.judge import judge_job
from console.evidence.ledger import Ledger
from console.evidence.tally import needs_run

TEST = "t.py::test"


def job_for(code=True, tests=False, **unit_keys):
    unit = Unit("item", "bug", [TEST], **{"runs": 3, "max_runs": 30, **unit_keys})
    files = [FileChange("lib.txt")] * code + [FileChange("t.py", is_test=True)] * tests
    names = ["base", "patched", *(["control", "original"] * (code and tests))]
    trial = Trial(unit.key, "fix", {name: name for name in names})
    return Job("run", "project", Host("box"), "base", "sha1", [unit], [Patch("fix", "", files=files)], [trial])


def simulate(job, draw):
    """`draw(side)` gives a status, or the fields of a Result."""
    ledger = Ledger()
    while wants := (judged := judge_job(job, ledger)).wants:
        want = wants[0]
        process = len(ledger.launches) + 1
        ledger.apply(ev.Launched(process, want.unit, want.tree, want.label, want.mode))
        series = ledger.series(want.unit, want.tree, want.mode)
        if want.tests is None and not series.collected:
            ledger.apply(ev.Collected(process, [TEST]))
        while needs_run(series.results_of(TEST), want.runs):
            drawn = draw(want.tree)
            ledger.apply(ev.Result(process, TEST, **({"status": drawn} if isinstance(drawn, str) else drawn)))
    return judged.items[0], ledger
