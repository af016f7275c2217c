"""What to do about each result that is not green. Names and commands stand in backticks."""

import shlex
from collections.abc import Callable

from console.judge.answer import Answer
from console.model.error_texts import lacks_package
from console.model.vocabulary import Colour, Flag, MeasureOutcome, Outcome, Reason, SweepClass
from console.questions.check import CheckAnswer
from console.questions.item.answer import ItemAnswer
from console.questions.measure.answer import MeasureAnswer
from console.questions.sweep.answer import SweepAnswer
from console.report.advice import with_places
from console.run.store.notes import notes_of
from console.run.store.state import RunState

# The app puts its keys in place of "run `console …`". See tui/advice.py.
_FIX = "Fix the patch, then run `console rerun {run}`. To debug it, run `console shell {run}`."
_READ_LOG = (
    "For the output, run `console logs {run}`. Fix the error, then run `console rerun {run}`."
)
_IF_THE_TEST_WAS_WRONG = "If the test itself was wrong, set `fix_in_test = true`."
_IF_IT_IS_ABOUT_SPEED = (
    "If the patch is about speed or memory, show that with `console measure -- python bench.py`."
)
BY_REASON = {
    Reason.STILL_FAILING: _FIX,
    Reason.BROKEN_BY_PATCH: _FIX,
    Reason.SKIPPED_AFTER: "Take the skip out of the patch, and fix the code.",
    Reason.MISSING_AFTER: "Keep the test in the patch. If it has moved, name its new place too.",
    Reason.XFAIL_AFTER: "Take the xfail mark out of the patch, and fix the code.",
    Reason.TEST_CHANGE_ONLY: (
        f"Fix the code so that the original test passes. {_IF_THE_TEST_WAS_WRONG}"
    ),
    Reason.ORIGINAL_STILL_FAILS: f"Make the original test pass too. {_IF_THE_TEST_WAS_WRONG}",
    Reason.OWN_REFERENCE: "Check the new file of expected results, and commit it with the patch.",
    Reason.CHECK_NOT_MADE: (
        "See which check the test no longer reaches. If the fix is right to bypass that check, "
        "edit the test to check the new behaviour, and set `fix_in_test = true`."
    ),
    Reason.OTHER_ERROR: (
        "Compare the error under Before with `expect`. If it is the same bug, correct `expect`. "
        "If not, try the reporter's hardware and versions."
    ),
    Reason.TOO_FEW_RUNS: "Raise `runs` or `max_runs`, or force the failure with a `trigger`.",
    Reason.ENVIRONMENT: "Wait until the host is quiet, then run `console rerun {run}`.",
    Reason.NOT_BUILT: "Set `build` to the command that compiles the project.",
    Reason.NOT_INSTALLED: (
        "Add the project's requirements to `packages`, such as `-r requirements.txt` or `-e .`. "
        "If the host's version will do before and after, add `--upgrade` there too."
    ),
    Reason.SKIPPED: "Choose a host that runs the test. To ignore the skip, set `unskip = true`.",
    Reason.NOT_COLLECTED: "Correct the test's name, or choose a `base` that has the test.",
    Reason.COLLECTION_ERROR: (
        "Read the import error, and check that the project supports the host's package versions. "
        "If the code must be built first, set `build` or `overlay`."
    ),
    Reason.NOTHING_RAN: "Check which tests are selected, and whether this host skips them all.",
    Reason.SANITIZER_OFF: "Follow the message, so that the sanitizer sees the changed code.",
    Reason.HOST_LACKS: (
        "Install what the error names on the host, or fetch the submodule or LFS file into your "
        "clone. If that error is the bug, name it in `expect`."
    ),
    Reason.OUTPUT_UNCLEAR: (
        "Read the output. Add an `assert` to the script, or set `bad_output` and `good_output`."
    ),
    Reason.OUTPUT_VARIES: "Make the output repeatable: fix seeds, and print no times or addresses.",
    Reason.COMMAND_FAILED: _READ_LOG,
    Reason.NO_NUMBER: (
        "Check `pattern` or `results`. For the benchmark's output, run `console logs {run}`."
    ),
    Reason.BENCHMARK_CHANGED: "Name the benchmark's own files in `benchmark_files`.",
    Reason.WRONG_IMPORT: (
        "Make the tests import the code under test: set `pythonpath`, `overlay` or `build`."
    ),
    Reason.SHARED_CACHE: "Turn that cache off with `env`, or move it under the project or HOME.",
    Reason.PATCH_CONFLICT: "Rebase the patch, or choose another `base`.",
    Reason.PATCH_ALREADY_APPLIED: (
        "Choose a `base` from before the patch. If the patch is merged, test with no patch, "
        "and name its commit in `fixed_by`."
    ),
    Reason.BUILD_FAILED: _READ_LOG,
    Reason.SETUP_FAILED: (
        "Fix what the error names. To install what the tests need, run `console setup {host}`. "
        "Then run `console rerun {run}`."
    ),
    Reason.HOST_UNREACHABLE: "Fix the connection or the login, then run `console rerun {run}`.",
    Reason.NO_DEVICE: (
        "Choose another host, or correct `devices` and `gpus`. "
        "To list the GPUs, run `console hosts`."
    ),
    Reason.DEVICE_LOST: (
        "Reset the GPU, or name another in `devices`. Then run `console rerun {run}`."
    ),
    Reason.CANCELLED: "To finish the rest, run `console rerun {run}`.",
}
_BY_OUTCOME = {
    Outcome.REPRODUCED: "To try a patch on this bug, run `console verify BRANCH TEST`.",
    Outcome.NOT_REPRODUCED: (
        "Make the bug show first: raise `runs`, try the reporter's hardware, or add a `trigger`. "
        "If the base commit may have fixed the bug, set `reported_at`."
    ),
    Outcome.TEST_ADDED: (
        "Make the new test fail without the fix, or name a revision with the bug in `reported_at`."
    ),
    Outcome.REMOVED: "Name a test that the patch keeps, and that fails without the patch.",
}
_BY_CLASS = {
    SweepClass.NEW_FAILURE: "Fix what the patch breaks, then run `console rerun {run}`.",
    SweepClass.FAILS_DIFFERENTLY: (
        "Compare the two errors. If the new one is harmless, list the test in `unstable`."
    ),
    SweepClass.TEST_CHANGED: (
        "Read the edits. Make the original test pass, or say why it changes."
    ),
    SweepClass.UNEXPECTED_SUCCESS: "Remove the mark that expects a failure.",
    SweepClass.SLOWER: "Find out what the patch slows down, for example with `console measure`.",
    SweepClass.FLAKY: "Run the flaky test by itself, with more `runs`.",
    SweepClass.BROKEN_BASE: "To find what broke a test, give it to `console bisect`.",
    SweepClass.NEWLY_SKIPPED: "Take the new skip out, or tell the reviewer why it stays.",
    SweepClass.REMOVED: "Put the removed test back, or tell the reviewer why it goes.",
}
_BY_MEASURE = {
    MeasureOutcome.WORSE: "Fix the cases that got worse. If that cost is intended, say why.",
    MeasureOutcome.SAME: (
        'Check that the benchmark runs the changed code, or drop `claim = "better"`.'
    ),
    MeasureOutcome.UNCLEAR: "Raise `margin` or `runs`, or measure on a quieter host.",
    MeasureOutcome.UNVERIFIED: "Follow the note beside each case that is UNVERIFIED.",
}


def next_step(
    state: RunState, answer: Answer, adapt: Callable[[RunState, str], str] = with_places
) -> str:
    """Empty for a green answer, and for one that does not count."""
    if answer.colour is Colour.GREEN or not answer.counts:
        return ""
    # Whoever reads a bundle has no run of that id.
    run = state.run.bundle.name if state.run.bundle else state.run.id
    step = adapt(state, _own_step(answer) or _READ_LOG)
    has_begun = any(job.contact.is_submitted for job in state.jobs_on(answer.lane))
    if answer.reason is Reason.HOST_UNREACHABLE and has_begun:
        step = "The job may still be running. Once the host is back, run `console attach {run}`."
    return step.replace("{run}", run).replace("{host}", shlex.quote(answer.host))


def lacks_root_cause(state: RunState) -> bool:
    """Whether it proves a fix, and its author has written nothing on why the bug happened."""
    fixed = [item for item in state.judgement.items if item.proves_a_claim]
    if (
        state.colour is not Colour.GREEN
        or not fixed
        or state.run.is_bundle
        or state.manifest.repeats
    ):
        return False
    return not (notes_of(state.run).strip() or any(item.notes.strip() for item in fixed))


def _own_step(answer: Answer) -> str:
    if answer.colour is Colour.PENDING:
        return "To follow the run to its end, run `console attach {run}`."
    if isinstance(answer, ItemAnswer) and answer.has_other_error_after:
        return "If the trigger alone causes the error under After, name it in `expect_after`."
    if answer.reason is Reason.OTHER_ERROR and answer.question.bad_output is not None:
        return "The report is of a wrong value, and the script ends in an error. Fix that first."
    errors = _errors_of(answer) if answer.reason is Reason.COLLECTION_ERROR else ""
    if "unrecognized arguments" in errors:
        return "pytest does not know an option. Install its plugin, or correct the option."
    if lacks_package(errors) or "PackageNotFoundError" in errors:
        return (
            "To install the missing package, run `console setup {host}`. "
            "If the module is the project's own, set `build`, `overlay` or `pythonpath`."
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
        return "Make the check pass without the patch, or narrow it to the changed files."
    return ""


def _errors_of(answer: Answer) -> str:
    sides = [side for row in answer.rows() for side in (row.before, row.after) if side]
    return "\n".join(side.message or "" for side in sides)
