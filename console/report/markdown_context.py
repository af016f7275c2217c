"""The end of the summary: the patches, what it all ran on, and how to run it again."""

from collections.abc import Iterator

from console.evidence.events import Device, Module
from console.evidence.job import Patch
from console.evidence.texts import counted, shorten
from console.report import wording
from console.report.escape import block, code, folded, name, prose, table
from console.report.markdown_results import Detail
from console.run.state import Part, RunState


def context_sections(state: RunState, detail: Detail) -> Iterator[str]:
    if detail.rows:
        yield "### Patches" if state.manifest.patches else ""
        for patch in state.manifest.patches:
            yield from _patch(state, patch, detail)
        yield "### Ran on"
        yield "\n".join(line for part in state.main_parts for line in _host(part, detail))
    if detail.traces:
        loaded = [(part, side, module) for part in state.main_parts for side, module in loaded_modules(part)]
        rows = [
            [name(p.name), name(side), code(m.name), code(_place(p, m)), code(m.sha256[:12])] for p, side, m in loaded
        ]
        yield (
            folded("What was loaded", table(["Host", "Side", "Module", "File", "SHA-256"], rows[:100])) if rows else ""
        )
    yield f"Run {code(state.manifest.id)}. To run it again:"
    yield block(shorten(state.manifest.command, 4000), "sh")


def _patch(state: RunState, patch: Patch, detail: Detail) -> Iterator[str]:
    files = list({file.path: file for file in reversed(patch.files)}.values())[::-1]
    about = f"{code(patch.name)}: {prose(patch.source)}" + (f", on {code(patch.on)}" if patch.on else "")
    if patch.problem:
        yield f"{about}. {prose(patch.detail)}"
        return
    yield f"{about}; {counted(len(files), 'file')}, +{sum(f.added for f in files)} −{sum(f.removed for f in files)}."
    rows = (
        [code(f.path), "test" if f.is_test else "code", f"+{f.added} −{f.removed}"]
        for f in files[: min(detail.rows, 50)]
    )
    yield table(["File", "Kind", "Lines"], rows)
    if hunks := [hunk for hunk in state.judgement.hunks if hunk.patch == patch.name]:
        yield "With each hunk left out in turn:"
        rows = (
            [
                code(h.path),
                code(h.header, 100),
                wording.HUNKS[h.verdict],
                ", ".join(map(code, h.tests[:5])) + " …" * (len(h.tests) > 5),
            ]
            for h in hunks[: detail.rows]
        )
        yield table(["File", "Hunk", "Result", "By"], rows)


def describe_device(device: Device) -> str:
    return f"GPU {device.number}, {device.model}" + (f", driver {device.driver}" if device.driver else "")


def _host(part: Part, detail: Detail) -> Iterator[str]:
    about, ledger = part.ledger.described, part.ledger
    if about is None:
        yield f"- **{name(part.name)}**: nothing ran."
        return
    devices = "; ".join(map(describe_device, about.devices)) or "no GPU"
    facts = f"{about.system}, Python {about.python}, pytest {about.pytest or 'absent'}, {devices}"
    if ledger.builds:
        cached = sum(build.cached for build in ledger.builds)
        facts += f", {counted(len(ledger.builds) - cached, 'build')}" + (
            f" and {cached} from the cache" if cached else ""
        )
    if part.job.host.overlay:
        facts += f", on a copy of the installed {part.job.host.overlay}"
    yield f"- **{name(part.name)}**: {prose(facts)}."
    for key, value in list(about.record.items())[: detail.rows]:
        yield f"  - {name(key)}: {code(value)}"
    if about.variables:
        yield "  - " + ", ".join(code(f"{key}={value}") for key, value in about.variables.items())
    if ledger.artifacts:
        yield f"  - Kept in {code(f'runs/{part.job.run}/parts/{part.folder.path.name}')}: " + ", ".join(
            map(code, list(ledger.artifacts)[:10])
        )


def loaded_modules(part: Part) -> list[tuple[str, Module]]:
    labels = {(launch.unit, launch.tree): launch.label.partition(" #")[0] for launch in part.ledger.launches.values()}
    found = [
        (labels[key[:2]], module) for key, series in part.ledger.all_series() for module in series.modules.values()
    ]
    return list(dict.fromkeys(found))


def _place(part: Part, module: Module) -> str:
    tree = part.ledger.described.tree if part.ledger.described else "\0"
    return module.path.replace(tree, "$CONSOLE_TREE", 1)
