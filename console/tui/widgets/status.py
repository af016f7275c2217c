"""Beside the table: what each host is doing, and how far the run has come."""

import time

from rich.text import Text
from textual.widgets import Static

from console.report import wording
from console.run.pace import clock
from console.run.table import Row
from console.tui import look
from console.tui.feed import Overview

BAR_WIDTH = 16


class Status(Static):
    _content = Text()
    _height = 0

    def show(self, overview: Overview, selected: Row | None, roomy: bool) -> None:
        lines = [] if overview.over else [self._progress(overview)]
        for host in overview.hosts:
            lines.append(Text.assemble(look.line(host.name, "bold"), look.line(f"  {host.phase}")))
            lines += [look.line(f"  {device}", "dim") for device in host.devices if roomy]
            for label, began in host.running[: 4 if roomy else 1]:
                name = began.test.partition("::")[2] or began.test
                took = look.line(f"  {clock(time.time() - began.at)} {f'{label} ' * roomy}{name}", "cyan")
                if roomy:
                    lines.append(took)
                else:
                    lines[-1] += took
        if selected:
            lines += self._selection(selected, roomy)
        lines += [
            Text("\n" * roomy) + look.line(f"! {notice}", "yellow") for notice in overview.notices[: 5 if roomy else 1]
        ]
        if not roomy:
            lines = [look.fit(line, max(20, self.size.width)) for line in lines]
        content = Text("\n").join(lines)
        if content != self._content:  # laying the screen out again is what costs
            self.update(content, layout=not roomy and len(lines) != self._height)
            self._content, self._height = content, len(lines)

    def _progress(self, overview: Overview) -> Text:
        filled = BAR_WIDTH * overview.done // max(overview.total, 1)
        counts = f" {overview.done}/{overview.total} {overview.time_left}"
        return Text.assemble(("█" * filled, "cyan"), ("░" * (BAR_WIDTH - filled), "dim"), counts)

    def _selection(self, row: Row, roomy: bool) -> list[Text]:
        sentence = look.text(wording.about_row(row).replace("`", ""))
        if not roomy:
            return [look.line(sentence.plain, "dim")]
        lines = [Text(), look.text(row.test or row.result.unit.name, "bold"), sentence]
        for name, side in (("before", row.before), ("after", row.after)):
            if side and side.results:
                lines += [Text(f"\n{name}: {wording.brief(side)}", "bold"), look.dots(side, 200)]
                lines += [look.text(side.message, "dim")] if side.message else []
        return lines
