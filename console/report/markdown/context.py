"""The end of the summary: the patches, what it all ran on, and how to run it again."""

from collections.abc import Iterator

from console.base.text import counted, short_hashes, shorten
from console.model.events import HostDescribed
from console.model.job import FileChange, Patch
from console.questions.item.hunks import HunkAnswer
from console.report import diffs
from console.report.loaded_modules import loaded_modules
from console.report.markdown.cells import diff_blocks, patch_cell
from console.report.markdown.escape import block, code, folded, name, prose, table
from console.report.markdown.limits import Limits
from console.report.repeating import plain_commands, portable_recipe
from console.report.wording import changed_lines, describe_device, describe_size
from console.run.store.state import JobState, RunState

MAX_FILES = 50
MAX_COMMANDS = 20
MAX_COMMAND = 4000  # characters
MAX_MODULES = 100
MAX_TESTS_OF_HUNK = 5
MAX_ARTIFACTS = 10
MAX_PINS = 3000  # characters


def context_blocks(state: RunState, limits: Limits) -> Iterator[str]:
    manifest = state.manifest
    patches = [_with_yardsticks(patch, state) for patch in manifest.patches if limits.rows]
    if patches:
        yield "### Patches"
        yield "\n".join(f"- {_about(patch)}" for patch in patches)
        yield folded("The diff", *_diffs(state, limits.patches_length))
        for patch in patches:
            if hunks := [hunk for hunk in state.judgement.hunks if hunk.patch == patch.name]:
                yield f"With each hunk of {patch_cell(patch.name)} left out in turn:"
                rows = map(_cells_of_hunk, hunks[: limits.rows])
                yield table(["File", "Hunk", "Result", "By"], rows)
    yield "### To run it again"
    yield from _plain_commands(state, limits)
    yield _recipe(state, limits)
    if limits.rows:
        yield "### Details"
        yield _files(patches, limits)
        hosts = "\n".join(line for job in state.main_jobs for line in _host(job, limits))
        yield folded("The hosts", hosts)
    if limits.traces:
        yield _what_was_loaded(state)


def _diffs(state: RunState, room: int) -> Iterator[str]:
    patches = state.manifest.patches
    for patch in patches:
        if room and patch.commit:
            yield f"{patch_cell(patch.name)}:" if len(patches) > 1 else ""
            yield diff_blocks(diffs.by_file(state, patch.name), room // len(patches))


def _plain_commands(state: RunState, limits: Limits) -> Iterator[str]:
    commands = plain_commands(state)
    # Half a command would run, and run something else.
    shown = [command for command in commands if len(command) <= MAX_COMMAND][
        : min(limits.rows + 1, MAX_COMMANDS)
    ]
    if not shown:
        return
    where = f"At {code(state.manifest.base[:12])}"
    if "folder" in state.manifest.recipe:  # its commit is the console's own
        where = "In the project's folder"
    if state.manifest.patches:
        where += ", without and with the patch"
    questions = [answer.question for answer in state.judgement.answers]
    needs = {
        "the base patches": state.manifest.base_patches,
        "the patch's tests on both sides": any(
            row.before_has_new_tests for item in state.judgement.items for row in item.rows()
        ),
        "the trigger": any(question.trigger for question in questions),
        "the skips lifted": any(question.unskip for question in questions),
        "the packages under Details": any(job.job.has_packages for job in state.main_jobs),
        "a build of each side": any(job.job.host.environment.build for job in state.main_jobs),
        "the patch's files in the installed package": any(
            job.job.host.environment.overlay and job.job.patches for job in state.main_jobs
        ),
    }
    if needed := [what for what, is_needed in needs.items() if is_needed]:
        where += f" (it needs {', '.join(needed)})"
    yield f"{where}:"
    yield block("\n".join(shown), "sh")
    if len(shown) < len(commands):
        yield f"_And {counted(len(commands) - len(shown), 'more command')}._"


def _recipe(state: RunState, limits: Limits) -> str:
    manifest = state.manifest
    blocks = [
        f"Run {code(manifest.id)} came from:",
        block(shorten(manifest.command, 4000), "sh"),
    ]
    recipe = portable_recipe(manifest)
    if len(recipe) > limits.diff_length:
        return folded("The command", *blocks)
    advice = (
        "To repeat it, save this in your clone, and give it to `console run` with your `--host`."
    )
    tables = [*manifest.recipe.get("patch", []), *manifest.options.candidates]
    has_files = any("file" in table for table in tables)
    if manifest.base_patches or manifest.triggers or has_files:
        advice += " It needs the patch files that it names, which a bundle would hold."
    return folded("The recipe, without its hosts", advice, block(recipe, "toml"), *blocks)


def _with_yardsticks(patch: Patch, state: RunState) -> Patch:
    """The files that turned out to be tests are shown as tests."""
    edits = [
        answer.test_edits() for answer in state.judgement.answers if answer.patch == patch.name
    ]
    paths = {path for edit in edits if edit for path in edit.yardsticks}
    files = [file._replace(is_test=file.is_test or file.path in paths) for file in patch.files]
    return patch._replace(files=files)


def _about(patch: Patch) -> str:
    about = f"{patch_cell(patch.name)}: {prose(short_hashes(patch.source))}"
    if patch.subject:
        about += f", “{prose(shorten(patch.subject, 200))}”"
    if patch.on:
        about += f", on {patch_cell(patch.on)}"
    if patch.problem:
        return f"{about}. {prose(short_hashes(patch.detail))}"
    return f"{about}; {describe_size(_files_of(patch))}."


def _files_of(patch: Patch) -> list[FileChange]:
    by_path: dict[str, FileChange] = {}
    for file in patch.files:  # one that is both code and test comes twice
        by_path.setdefault(file.path, file)
    return list(by_path.values())


def _files(patches: list[Patch], limits: Limits) -> str:
    rows = [
        [patch_cell(patch.name), *_cells_of_file(file)]
        for patch in patches
        for file in _files_of(patch)[: min(limits.rows, MAX_FILES)]
    ]
    return (
        folded("The files changed", table(["Patch", "File", "Kind", "Lines"], rows)) if rows else ""
    )


def _cells_of_file(file: FileChange) -> list[str]:
    return [code(file.path), "test" if file.is_test else "code", changed_lines([file])]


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
    base = job.evidence.packages.get("")
    for found in job.evidence.packages.values() if base and limits.traces else ():
        pins = [
            f"{package}=={version}"
            for package, version in found.versions.items()
            if found is base or (base and base.versions.get(package) != version)
        ]
        if pins:
            yield f"  - Packages of {name(found.label)}: {code(' '.join(pins), MAX_PINS)}"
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
    if job.job.host.environment.overlay:
        facts.append(f"on a copy of the installed {job.job.host.environment.overlay}")
    return ", ".join(facts)


def _what_was_loaded(state: RunState) -> str:
    rows = []
    for job in state.main_jobs:
        for side, module in loaded_modules(job.evidence):
            path = module.path
            if described := job.evidence.described:
                path = path.replace(described.tree, "$CONSOLE_TREE", 1)
            sha256 = code(module.sha256[:12])
            rows.append(
                [name(job.name), name(short_hashes(side)), code(module.name), code(path), sha256]
            )
    if not rows:
        return ""
    heads = ["Host", "Side", "Module", "File", "SHA-256"]
    return folded("The project's modules that the tests imported", table(heads, rows[:MAX_MODULES]))
