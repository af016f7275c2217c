"""The summary: verdicts first, then the evidence, within the size of a GitHub comment."""

from collections.abc import Iterator

from console.evidence.inquiry import GREEN
from console.evidence.items import ItemResult
from console.report import escape, wording
from console.report.escape import code, name, prose, table
from console.report.markdown_context import context_sections
from console.report.markdown_results import LEVELS, Detail, Writer, outcome_cell
from console.run.github import parse_issue
from console.run.review import item_names
from console.run.state import RunState

LIMIT = 59_900  # leaves room for the mark that `--post` adds


def render_markdown(state: RunState) -> str:
    for detail in LEVELS:
        text = "\n\n".join(filter(None, _sections(state, detail))) + "\n"
        if len(text) <= LIMIT:
            break
    return text


def _sections(state: RunState, detail: Detail) -> Iterator[str]:
    manifest, writer = state.manifest, Writer(state, detail)
    yield f"## {wording.verdict(state)}: {name(manifest.title)}"
    yield f"**{prose(wording.overview(state))}**"
    about = [f"Base {code(manifest.base[:12])} ({prose(manifest.base_subject[:200])})"]
    if manifest.base_patches:
        about[0] += f", with {', '.join(map(code, manifest.base_patches[:20]))} laid under every side"
    about.append("on " + ", ".join(map(name, state.host_names[:30])))
    yield " ".join(about) + "." + (f" Issue: {issue_link(state, manifest.issue)}." if manifest.issue else "")
    if detail.dropped:
        yield f"_Left out to fit a comment: {detail.dropped}. `console export {manifest.id} --format html` has it all._"
    yield from _overview_tables(state, writer, detail)
    yield "\n".join(f"- {prose(text.partition(chr(10))[0])}" for text in state.notices()[: detail.notices])
    for text in state.notices()[: detail.notices] if detail.traces else []:
        yield escape.block(text.partition("\n")[2]) if "\n" in text else ""
    yield writer.notes(manifest.notes)
    if detail.rows:
        yield from writer.items()
    yield from writer.sweeps()
    yield from writer.checks()
    yield from context_sections(state, detail)


def issue_link(state: RunState, text: str) -> str:
    issue = parse_issue(text, parse_issue(state.manifest.issue))
    if issue:
        return f"[{issue.short}]({issue.url})" if issue.repository else issue.short
    return f"<{text}>" if text.startswith(("https://", "http://")) and not set(text) & set("<>| \n`") else name(text)


def _overview_tables(state: RunState, writer: Writer, detail: Detail) -> Iterator[str]:
    items = state.judgement.items
    if not items:
        return
    numbers = {item: number for number, item in enumerate(item_names(state.run), 1)}
    telling = sorted(range(len(items)), key=lambda n: items[n].colour == GREEN or bool(items[n].excuse))
    shown = [items[n] for n in sorted(telling[: detail.verdicts])]

    def title(item: ItemResult) -> str:
        issue = f" ({issue_link(state, item.unit.issue)})" if item.unit.issue and detail.rows else ""
        return name(item.unit.name if detail.rows else item.unit.name[-80:]) + issue

    def reason(item: ItemResult) -> str:
        parts = [code(item.reason or ""), prose(wording.sentence(item.outcome, item.reason)) if detail.rows else ""]
        parts += [*map(code, item.flags), f"Does not count: {prose(item.excuse)}." if item.excuse else ""]
        return " ".join(filter(None, parts))

    def cells(item: ItemResult) -> list[str]:
        number, patch = str(numbers[item.unit.name]), code(item.patch or "") or "–"
        return [number, title(item), *writer.host_cell(item), outcome_cell(item), patch, reason(item)]

    yield table(["#", "Sub-item", *writer.host_head, "Outcome", "Patch", "Reason"], map(cells, shown))
    if len(shown) < len(items):
        yield f"_And {len(items) - len(shown)} more results._"
    if detail.rows:
        yield from _grids(state, writer)


def _grids(state: RunState, writer: Writer) -> Iterator[str]:
    items = state.judgement.items
    tried = [item for item in items if item.patch]
    patches = list(dict.fromkeys(str(item.patch) for item in tried))
    by_patch: dict[tuple[str, ...], dict[str, str]] = {}
    by_host: dict[tuple[str, ...], dict[str, str]] = {}
    for item in tried:
        by_patch.setdefault((name(item.unit.name), *writer.host_cell(item)), {})[str(item.patch)] = outcome_cell(item)
        by_host.setdefault((name(item.unit.name), code(str(item.patch))), {})[item.host] = outcome_cell(item)
    if any(len(row) > 1 for row in by_patch.values()):
        yield "### Patches compared"
        rows = ([*key, *(row.get(patch, "–") for patch in patches)] for key, row in by_patch.items())
        yield table(["Sub-item", *writer.host_head, *map(code, patches)], rows)
    stacked = {part for patch in state.manifest.patches if patch.on for part in (patch.name, patch.on)}
    fixes = dict.fromkeys((i.unit.name, str(i.patch)) for i in tried if i.outcome == "FIXED" and i.patch in stacked)
    yield "\n".join(f"- In the stack, {code(patch)} is the part that fixes {name(item)}." for item, patch in fixes)
    hosts = list(dict.fromkeys(item.host for item in tried))
    if len(hosts) > 1:
        yield "### Hosts compared"
        rows = ([*key, *(row.get(host, "–") for host in hosts)] for key, row in by_host.items())
        yield table(["Sub-item", "Patch", *map(name, hosts)], rows)
    if len(state.host_names) > 1 or len({item.unit.name for item in items}) > 1:
        yield "### Where the bug shows"
        firsts: dict[tuple[str, str], ItemResult] = {}
        for item in sorted(items, key=lambda item: item.reproduce != "REPRODUCED"):
            firsts.setdefault((item.unit.name, item.host), item)
        ordered = [item for item in items if firsts[item.unit.name, item.host] is item]
        rows = ([name(i.unit.name), *writer.host_cell(i), i.reproduce, _observed(i)] for i in ordered)
        yield table(["Sub-item", *writer.host_head, "Verdict", "Observed"], rows)


def _observed(item: ItemResult) -> str:
    befores = sorted((row.sides.before for row in item.tests if row.counts), key=lambda t: (not t.shows, not t.failed))
    if not befores:
        return code(item.reason or "")
    return code(befores[0].message or "", 200) or wording.brief(befores[0])
