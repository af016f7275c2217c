"""The end of the summary: the patches, what it all ran on, and how to run it again."""

from collections.abc import Iterator

from console.base.text import counted, shorten
from console.model.events import HostDescribed
from console.model.job import FileChange, Patch
from console.questions.item.hunks import HunkAnswer
from console.report.loaded_modules import loaded_modules
from console.report.markdown.escape import block, code, folded, name, prose, table
from console.report.markdown.limits import Limits
from console.report.wording import describe_device
from console.run.store.state import JobState, RunState

MAX_FILES = 50
MAX_MODULES = 100
MAX_TESTS_OF_HUNK = 5
MAX_ARTIFACTS = 10


def context_blocks(state: RunState, limits: Limits) -> Iterator[str]:
    if limits.rows and state.manifest.patches:
        yield "### Patches"
        for patch in state.manifest.patches:
            yield from _patch(_with_yardsticks(patch, state), limits)
            hunks = [hunk for hunk in state.judgement.hunks if hunk.patch == patch.name]
            if hunks:
                yield "With each hunk left out in turn:"
                rows = map(_cells_of_hunk, hunks[: limits.rows])
                yield table(["File", "Hunk", "Result", "By"], rows)
    if limits.rows:
        yield "### Ran on"
        yield "\n".join(line for job in state.main_jobs for line in _host(job, limits))
    if limits.traces:
        yield _what_was_loaded(state)
    yield f"Run {code(state.manifest.id)}. To run it again:"
    yield block(shorten(state.manifest.command, 4000), "sh")


def _with_yardsticks(patch: Patch, state: RunState) -> Patch:
    """The files that turned out to be tests are shown as tests."""
    edits = [one.test_edits() for one in state.judgement.answers if one.patch == patch.name]
    paths = {path for edit in edits if edit for path in edit.yardsticks}
    files = [file._replace(is_test=file.is_test or file.path in paths) for file in patch.files]
    return patch._replace(files=files)


def _patch(patch: Patch, limits: Limits) -> Iterator[str]:
    about = f"{code(patch.name)}: {prose(patch.source)}"
    if patch.on:
        about += f", on {code(patch.on)}"
    if patch.problem:
        yield f"{about}. {prose(patch.detail)}"
        return
    by_path: dict[str, FileChange] = {}
    for file in patch.files:  # one that is both code and test comes twice
        by_path.setdefault(file.path, file)
    files = list(by_path.values())
    added = sum(file.added for file in files)
    removed = sum(file.removed for file in files)
    yield f"{about}; {counted(len(files), 'file')}, +{added} −{removed}."
    yield table(
        ["File", "Kind", "Lines"], map(_cells_of_file, files[: min(limits.rows, MAX_FILES)])
    )


def _cells_of_file(file: FileChange) -> list[str]:
    return [code(file.path), "test" if file.is_test else "code", f"+{file.added} −{file.removed}"]


def _cells_of_hunk(hunk: HunkAnswer) -> list[str]:
    tests = ", ".join(map(code, hunk.needed_by[:MAX_TESTS_OF_HUNK]))
    if len(hunk.needed_by) > MAX_TESTS_OF_HUNK:
        tests += " …"
    return [code(hunk.path), code(hunk.header, 100), hunk.headline, tests]


def _host(job: JobState, limits: Limits) -> Iterator[str]:
    described = job.evidence.described
    if described is None:
        yield f"- **{name(job.name)}**: nothing ran."
        return
    yield f"- **{name(job.name)}**: {prose(_facts(job, described))}."
    for key, value in list(described.record.items())[: limits.rows]:
        yield f"  - {name(key)}: {code(value)}"
    if described.variables:
        assignments = [f"{key}={value}" for key, value in described.variables.items()]
        yield f"  - {', '.join(map(code, assignments))}"
    if artifacts := list(job.evidence.artifacts)[:MAX_ARTIFACTS]:
        folder = f"runs/{job.job.run}/parts/{job.folder.path.name}"
        yield f"  - Kept in {code(folder)}: {', '.join(map(code, artifacts))}"


def _facts(job: JobState, described: HostDescribed) -> str:
    facts = [
        described.system,
        f"Python {described.python}",
        f"pytest {described.pytest or 'absent'}",
        "; ".join(map(describe_device, described.devices)) or "no GPU",
    ]
    if builds := job.evidence.builds:
        cached = sum(build.cached for build in builds)
        from_cache = f" and {cached} from the cache" if cached else ""
        facts.append(counted(len(builds) - cached, "build") + from_cache)
    if job.job.host.overlay:
        facts.append(f"on a copy of the installed {job.job.host.overlay}")
    return ", ".join(facts)


def _what_was_loaded(state: RunState) -> str:
    rows = []
    for job in state.main_jobs:
        for side, module in loaded_modules(job.evidence):
            path = module.path
            if described := job.evidence.described:
                path = path.replace(described.tree, "$CONSOLE_TREE", 1)
            sha256 = code(module.sha256[:12])
            rows.append([name(job.name), name(side), code(module.name), code(path), sha256])
    if not rows:
        return ""
    heads = ["Host", "Side", "Module", "File", "SHA-256"]
    return folded("What was loaded", table(heads, rows[:MAX_MODULES]))
