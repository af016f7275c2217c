"""What to do about each result that is not green. Names and commands stand in backticks."""

from console.judge.answer import Answer
from console.model.error_texts import lacks_package
from console.model.vocabulary import Colour, Flag, MeasureOutcome, Outcome, Reason, SweepClass
from console.questions.check import CheckAnswer
from console.questions.item.answer import ItemAnswer
from console.questions.measure.answer import MeasureAnswer
from console.questions.sweep.answer import SweepAnswer
from console.run.store.state import RunState

_MEND = "Mend the patch, then `console rerun {run}`. `console shell {run}` opens its tree."
_READ_LOG = "Read `console logs {run}`, mend what it shows, then `console rerun {run}`."
_IF_THE_TEST_WAS_WRONG = "If the test itself was wrong, say so with `fix_in_test = true`."
_IF_IT_IS_ABOUT_SPEED = (
    "If the patch is about speed or memory, show that with `console measure -- python bench.py`."
)
BY_REASON = {
    Reason.STILL_FAILING: _MEND,
    Reason.BROKEN_BY_PATCH: _MEND,
    Reason.SKIPPED_AFTER: "Take the skip out of the patch, and fix the code.",
    Reason.MISSING_AFTER: "Keep the test in the patch. If it has moved, name its new place too.",
    Reason.XFAIL_AFTER: "Take the mark out of the patch, and fix the code.",
    Reason.TEST_CHANGE_ONLY: f"Fix the code so that the old test passes. {_IF_THE_TEST_WAS_WRONG}",
    Reason.ORIGINAL_STILL_FAILS: f"Make the old test pass too. {_IF_THE_TEST_WAS_WRONG}",
    Reason.OWN_REFERENCE: "Check the new reference, and commit it with the patch.",
    Reason.CHECK_NOT_MADE: (
        "See below what it leaves out. If the fix rightly does so, have the test check the new "
        "behaviour in the patch, and set `fix_in_test = true`."
    ),
    Reason.OTHER_ERROR: (
        "Compare the error under Before with `expect`. If it is the same bug, correct `expect`; "
        "if not, try the reporter's hardware and versions."
    ),
    Reason.TOO_FEW_RUNS: "Raise `runs` or `max_runs`, or force the failure with a `trigger`.",
    Reason.ENVIRONMENT: "Wait until the host is quiet, then `console rerun {run}`.",
    Reason.NOT_BUILT: "Give the recipe a `build`.",
    Reason.NOT_INSTALLED: (
        "Let each side install them, as with `--with '-r requirements.txt'` or `--with '-e .'`. "
        "If the host's version will do for both sides, add `--with=--upgrade` too."
    ),
    Reason.SKIPPED: "Choose a host on which it runs. If it is disabled, set `unskip = true`.",
    Reason.NOT_COLLECTED: "Correct the name in `tests`, or choose a `base` that has the test.",
    Reason.COLLECTION_ERROR: (
        "Read the error, and check the versions above against those that the project supports. "
        "If the code must be built first, set `build` or `overlay`."
    ),
    Reason.NOTHING_RAN: "Check `tests` and `args`, and whether this host skips or fails them all.",
    Reason.SANITIZER_OFF: "Follow the message below, so that a sanitizer sees the change.",
    Reason.HOST_LACKS: (
        "Give the host what the error names, or your clone a submodule or an LFS file. "
        "If that error is the bug, name it in `expect`."
    ),
    Reason.OUTPUT_UNCLEAR: (
        "Read the output. Add an `assert` to the script, or give `bad_output` and `good_output`."
    ),
    Reason.OUTPUT_VARIES: "Steady the output: fix the seeds, and print no times or addresses.",
    Reason.COMMAND_FAILED: _READ_LOG,
    Reason.NO_NUMBER: "Check `pattern` or `results` against the output in `console logs {run}`.",
    Reason.BENCHMARK_CHANGED: "Name the benchmark's own files in `benchmark_files`.",
    Reason.WRONG_IMPORT: "Make the tests load the tree: set `pythonpath`, `overlay` or `build`.",
    Reason.SHARED_CACHE: "Turn that cache off with `env`, or put it in the tree or under HOME.",
    Reason.PATCH_CONFLICT: "Rebase the patch, or choose another `base`.",
    Reason.PATCH_ALREADY_APPLIED: (
        "Choose a `base` from before it. If it has landed, remove the `[[patch]]`, "
        "and name its commit in the item's `fixed_by`."
    ),
    Reason.BUILD_FAILED: _READ_LOG,
    Reason.SETUP_FAILED: "Mend what the message names, then `console rerun {run}`.",
    Reason.HOST_UNREACHABLE: (
        "Check the host with `console hosts`. Then `console attach {run}` goes on with a job "
        "that had begun, and `console rerun {run}` starts anew."
    ),
    Reason.NO_DEVICE: "Choose another host, or correct `devices` and `gpus`. See `console hosts`.",
    Reason.DEVICE_LOST: "Reset the GPU, or name another in `devices`. Then `console rerun {run}`.",
    Reason.CANCELLED: "`console rerun {run}` runs what is left.",
}
_BY_OUTCOME = {
    Outcome.REPRODUCED: "Write a patch, and try it with `console verify` or a `[[patch]]`.",
    Outcome.NOT_REPRODUCED: (
        "Make the bug show first: raise `runs`, try the reporter's hardware, or add a `trigger`. "
        "If the base may have fixed it, set `reported_at`."
    ),
    Outcome.TEST_ADDED: (
        "Make the new test fail without the fix, or name a revision with the bug in `reported_at`."
    ),
    Outcome.REMOVED: "Name a test that the patch keeps, and that fails without it.",
}
_BY_CLASS = {
    SweepClass.NEW_FAILURE: "Mend what the patch breaks, then `console rerun {run}`.",
    SweepClass.FAILS_DIFFERENTLY: (
        "Compare the two errors. If the new one is harmless, list the test in `unstable`."
    ),
    SweepClass.TEST_CHANGED: (
        "Read the patch's edits to the tests. Keep the old behaviour, or tell the reviewer why not."
    ),
    SweepClass.UNEXPECTED_SUCCESS: "Remove the mark that expects a failure.",
    SweepClass.SLOWER: "Find out what the patch slows, as with `console measure`.",
    SweepClass.FLAKY: "Run the flaky test as an item, with more `runs`.",
    SweepClass.BROKEN_BASE: "Run a failing test as an item, or give it to `console bisect`.",
    SweepClass.NEWLY_SKIPPED: "Take the new skip out, or tell the reviewer why it stays.",
    SweepClass.REMOVED: "Put the removed test back, or tell the reviewer why it goes.",
}
_BY_MEASURE = {
    MeasureOutcome.WORSE: "Mend the cases that are worse. If that cost is meant, raise `margin`.",
    MeasureOutcome.SAME: 'Check that the benchmark meets the patch, or drop `claim = "better"`.',
    MeasureOutcome.UNCLEAR: "Raise `max_runs` or `margin`, or measure on a quieter host.",
    MeasureOutcome.UNVERIFIED: ("Follow the note beside each case that is UNVERIFIED."),
}


def next_step(state: RunState, answer: Answer) -> str:
    """Empty for a green answer, and for one that does not count."""
    if answer.colour is Colour.GREEN or not answer.counts:
        return ""
    # Whoever reads a bundle has no run of that id.
    run = state.run.bundle.name if state.run.bundle else state.run.id
    return (_own_step(answer) or _READ_LOG).replace("{run}", run)


def _own_step(answer: Answer) -> str:
    if answer.colour is Colour.PENDING:
        return "`console attach {run}` follows it to its end."
    if isinstance(answer, ItemAnswer) and answer.has_other_error_after:
        return "If the trigger alone causes the error under After, name it in `expect_after`."
    if answer.reason is Reason.OTHER_ERROR and answer.question.bad_output is not None:
        return "The report is of a wrong value, and the script ends in an error. Mend that first."
    errors = _errors_of(answer) if answer.reason is Reason.COLLECTION_ERROR else ""
    if "unrecognized arguments" in errors:
        return "pytest does not know an option. Install the plugin that has it, or correct `args`."
    if lacks_package(errors) or "PackageNotFoundError" in errors:
        return (
            "Add what the import lacks to `packages`, as `console setup` does. "
            "Or set `build`, `overlay` or `pythonpath`."
        )
    if answer.reason:
        return BY_REASON[answer.reason]
    if isinstance(answer, ItemAnswer):
        if Flag.UNEXPECTED_SUCCESS in answer.flags:
            return _BY_CLASS[SweepClass.UNEXPECTED_SUCCESS]
        passes_anyway = Flag.PASSES_WITHOUT_FIX in answer.flags or (
            answer.outcome is Outcome.NOT_REPRODUCED and answer.question.find
        )
        step = _BY_OUTCOME.get(answer.outcome, "")
        return f"{step} {_IF_IT_IS_ABOUT_SPEED}".strip() if passes_anyway else step
    if isinstance(answer, SweepAnswer):
        counting = [change for change in answer.changes if change.colour is not Colour.GREEN]
        classes = {change.sweep_class for change in counting if not change.lacks}
        steps = [step for which, step in _BY_CLASS.items() if which in classes]
        if any(change.lacks for change in counting):
            steps.append("Use a `checkout` that has the files, or list those tests in `unstable`.")
        return " ".join(steps)
    if isinstance(answer, MeasureAnswer):
        return _BY_MEASURE.get(answer.outcome, "")
    if isinstance(answer, CheckAnswer) and answer.colour is Colour.UNDECIDED:
        return "Make it pass on the base first, or narrow it to the files that the patch changes."
    return ""


def _errors_of(answer: Answer) -> str:
    sides = [side for row in answer.rows() for side in (row.before, row.after) if side]
    return "\n".join(side.message or "" for side in sides)
