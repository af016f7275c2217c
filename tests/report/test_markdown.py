import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from console.base.secrets import Secrets
from console.judge.run_request import RunRequest
from console.model import events as ev
from console.model.vocabulary import Status
from console.recipe.load import load_recipe
from console.report.markdown import escape
from console.report.markdown.summary import render_markdown
from console.run.planning.plan import make_plan
from console.run.store.state import RunState
from console.worker.job.journal import Journal
from tests.support.project import FIX

hostile = st.lists(
    st.sampled_from([*"|`\\*_[]<>@#&~\n a", "<b>", "@bob", "<!-- agent:x -->", "\x1b[31m", "](u)"])
).map("".join)


@settings(max_examples=600, derandomize=True, deadline=None, database=None)
@given(hostile, st.sampled_from([escape.code, escape.name, escape.prose]))
def test_text_stays_text_in_a_table(text, write):
    markdown = escape.table(["a", "b"], [[write(text), "end"]])
    cells = [
        token
        for token in MarkdownIt().enable(["table", "strikethrough"]).parse(markdown)
        if token.type == "inline"
    ]
    assert [cell.content for cell in cells[3:]] == ["end"]
    assert {child.type for child in cells[2].children} <= {"text", "code_inline"}
    assert not any("@b" in child.content for child in cells[2].children if child.type == "text")
    assert "<!--" not in markdown and "\x1b" not in markdown


@pytest.mark.parametrize(
    ("items", "tests", "dropped"), [(2, 400, "all but 30 rows"), (900, 1, "some results")]
)
def test_a_large_run_fits_a_comment_and_keeps_what_is_red(project, items, tests, dropped):
    body = FIX + "".join(
        f'[[item]]\nname = "item {n} {"x" * 60}"\ntests = "t.py"\nruns = 1\nconfirm = false\n'
        for n in range(items)
    )
    run = make_plan(load_recipe(project.with_bug().recipe(body))).save()
    job = run.jobs()[0]
    journal, names = Journal(job, Secrets()), [f"t.py::test_{n}_{'y' * 80}" for n in range(tests)]
    for number, trial in enumerate(job.job().trials):
        for side, tree in trial.sides.items():
            process = journal.launch(RunRequest(trial.question, tree, side, tree, 1), side)
            journal.emit(ev.Collected(process, names))
            status = Status.FAILED if side == "base" or number == items - 1 else Status.PASSED
            for name in names:
                journal.emit(
                    ev.Result(process, name, status, message="boom " * 40, trace=name * 30)
                )
    markdown = render_markdown(RunState(run))
    assert len(markdown) <= 60_000
    assert dropped in markdown
    assert markdown.splitlines()[2].startswith(f"**“item {items - 1} {'x' * 60}”: {tests} test")
    assert f"| item {items - 1} {'x' * 60} | ✗ **NOT_FIXED**" in markdown
