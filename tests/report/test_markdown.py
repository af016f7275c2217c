import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from console.evidence import events as ev
from console.evidence.secrets import Secrets
from console.recipe.load import load_recipe
from console.report import escape
from console.report.markdown import render_markdown
from console.run.plan import make_plan
from console.run.state import RunState
from console.worker.journal import Journal
from tests.support.project import FIX

hostile = st.lists(st.sampled_from([*"|`\\*_[]<>@#&~\n a", "<b>", "@bob", "<!-- agent:x -->", "\x1b[31m", "](u)"])).map(
    "".join
)


@settings(max_examples=600, derandomize=True, deadline=None, database=None)
@given(hostile, st.sampled_from([escape.code, escape.name, escape.prose]))
def test_text_stays_text_in_a_table(text, write):
    markdown = escape.table(["a", "b"], [[write(text), "end"]])
    cells = [
        token for token in MarkdownIt().enable(["table", "strikethrough"]).parse(markdown) if token.type == "inline"
    ]
    assert [cell.content for cell in cells[3:]] == ["end"]
    assert {child.type for child in cells[2].children} <= {"text", "code_inline"}
    assert not any("@b" in child.content for child in cells[2].children if child.type == "text")
    assert "<!--" not in markdown and "\x1b" not in markdown


@pytest.mark.parametrize(("items", "tests", "dropped"), [(2, 400, "all but 30 rows"), (900, 1, "some results")])
def test_a_large_run_fits_a_comment_and_keeps_what_is_red(project, items, tests, dropped):
    body = FIX + "".join(f'[[item]]\nname = "item {n} {"x" * 60}"\ntests = "t.py"\nruns = 1\n' for n in range(items))
    run = make_plan(load_recipe(project.with_bug().recipe(body))).save()
    part = run.parts()[0]
    journal, names = Journal(part, Secrets()), [f"t.py::test_{n}_{'y' * 80}" for n in range(tests)]
    for number, trial in enumerate(part.job().trials):
        for side, tree in trial.sides.items():
            process = journal.launch(trial.unit, tree, side, "", "")
            journal.emit(ev.Collected(process, names))
            status = "failed" if side == "base" or number == items - 1 else "passed"
            for name in names:
                journal.emit(ev.Result(process, name, status, message="boom " * 40, trace=name * 30))
    markdown = render_markdown(RunState(run))
    assert len(markdown) <= 60_000
    assert dropped in markdown
    assert f"{items - 1} FIXED, 1 NOT_FIXED" in markdown.replace("\\", "")
    assert f"| item {items - 1} {'x' * 60} | ✗ **NOT_FIXED**" in markdown
