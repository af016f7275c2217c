"""Beside the table: what each host is doing, and how far the run has come."""

import time

from rich.text import Text
from textual.widgets import Static

from console.judge.wording import brief
from console.model.test_ids import name_in_file
from console.report.views.pace import clock
from console.report.views.table import TableLine
from console.run.store.state import RunningTest
from console.tui import look
from console.tui.feed import JobView, Overview

BAR_WIDTH = 16


class StatusPanel(Static):
    """A column on a wide screen, and a few lines under the table on a narrow one."""

    _content = Text()
    _height = 0

    def show(self, overview: Overview, selected: TableLine | None, is_wide: bool) -> None:
        lines = [] if overview.is_over else [progress_bar(overview)]
        if is_wide:
            lines += _as_column(overview, selected)
        else:
            lines += _as_few_lines(overview, selected)
            lines = [look.fit(line, max(20, self.size.width)) for line in lines]
        content = Text("\n").join(lines)
        if content != self._content:  # laying the screen out again is what costs
            self.update(content, layout=not is_wide and len(lines) != self._height)
            self._content = content
            self._height = len(lines)


def progress_bar(overview: Overview) -> Text:
    filled = BAR_WIDTH * overview.done // max(overview.total, 1)
    counts = f" {overview.done}/{overview.total} {overview.time_left}"
    return Text.assemble(("█" * filled, "cyan"), ("░" * (BAR_WIDTH - filled), "dim"), counts)


def _as_few_lines(overview: Overview, selected: TableLine | None) -> list[Text]:
    lines = []
    for job in overview.jobs:
        line = _job_line(job)
        if job.running:
            line += _running_test(job.running[0], with_side=False)
        lines.append(line)
    if selected and (selected.row or not overview.is_over):  # or the verdict below says the same
        lines.append(look.line(look.prose(selected.sentence).plain, "dim"))
    return lines + [_notice(notice) for notice in overview.notices[:1]]


def _as_column(overview: Overview, selected: TableLine | None) -> list[Text]:
    lines = []
    for job in overview.jobs:
        lines.append(_job_line(job))
        lines += [look.line(f"  {device}", "dim") for device in job.devices]
        lines += [_running_test(test, with_side=True) for test in job.running[:4]]
    if selected:
        lines += _selection(selected, overview)
    return lines + [Text("\n") + _notice(notice) for notice in overview.notices[:5]]


def _job_line(job: JobView) -> Text:
    name = f"{job.name} (explain)" if job.is_explanation else job.name
    return Text.assemble(look.line(name, "bold"), look.line(f"  {job.phase}"))


def _running_test(test: RunningTest, with_side: bool) -> Text:
    name = name_in_file(test.began.test) or test.began.test
    if with_side:
        name = f"{test.label} {name}"
    return look.line(f"  {clock(time.time() - test.began.at)} {name}", "cyan")


def _notice(notice: str) -> Text:
    return look.line(look.prose(f"! {notice}").plain, "yellow")


def _selection(selected: TableLine, overview: Overview) -> list[Text]:
    lines = [Text(), look.text(selected.title, "bold"), look.prose(selected.sentence)]
    next_step = overview.next_steps.get(selected.answer.key, "")
    if next_step not in overview.advice:
        lines.append(look.prose(f"Next: {next_step}"))
    if selected.row is None:
        return lines
    for name, side in (("before", selected.row.before), ("after", selected.row.after)):
        if side and side.results:
            lines += [Text(f"\n{name}: {brief(side)}", "bold"), look.dots(side, 200)]
            if side.message:
                lines.append(look.text(side.message, "dim"))
    return lines
