"""From a recipe to one job for each host. Touches no host."""

import functools
import os
import posixpath
import re
import shlex
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from console.errors import ConsoleError
from console.evidence.job import History, Host, Job, Patch, Trial, Unit
from console.evidence.naming import parse_entry
from console.evidence.paths import code_key, test_matcher
from console.evidence.secrets import Secrets
from console.recipe.model import Options, Recipe
from console.run import store
from console.run.candidates import Candidate, Candidates, listed
from console.trees.patchfile import DoesNotApply, apply_series, read_series
from console.trees.repository import Repository
from console.trees.sides import unshipped

_SCRIPT = re.compile(
    r"([\w./-]+\.(?:py|sh))\b|(?:^|[;&|]|\b(?:bash|sh|source|python[\d.]*) )\s*([\w.][\w./-]*)", re.MULTILINE
)
_MODULE = re.compile(r"\s-m\s*([\w.]+)")


@dataclass
class Plan:
    manifest: store.Manifest
    jobs: list[Job]
    texts: dict[tuple[str | None, str], bytes]  # each patch's diff and series
    secrets: Secrets

    def save(self) -> store.StoredRun:
        return store.create(self.manifest, self.jobs, self.texts, self.secrets)


def make_plan(recipe: Recipe, command: str = "") -> Plan:
    found = Candidates(recipe)
    run = store.new_id()
    planner = _Planner(recipe, found)
    jobs = [job for host in recipe.hosts if (job := planner.job(run, host)).trials]
    if not jobs:
        raise ConsoleError("Nothing is left to run. Check --host, --item and --patch against the recipe.")
    texts: dict[tuple[str | None, str], bytes] = {}
    if found.base != found.origin:
        texts |= {(None, "diff"): found.git.diff(found.origin, found.base), (None, "mbox"): found.base_series}
    patches = planner.patches(recipe.hosts[0])
    for patch in (patch for patch in patches if patch.commit):
        texts[patch.name, "diff"] = found.git.diff(patch.base, patch.commit)
        texts[patch.name, "mbox"] = found.by_name[patch.name].series
    manifest = store.Manifest(
        store.FORMAT, run, time.time(), recipe.title, found.origin, found.git.subject(found.origin), found.git.source,
        command or _command(recipe), recipe.data, str(recipe.path or ""), str(recipe.anchor), recipe.options,
        [unit.key for unit in recipe.units], patches, recipe.base_patches, recipe.issue, recipe.notes,
        found.notices + planner.notices(), recipe.numbering,
    )  # fmt: skip
    secrets = Secrets(recipe.secrets.by_mask)
    return Plan(manifest, [shard for job in jobs for shard in shards_of(job)], texts, secrets)


def shards_of(job: Job) -> list[Job]:
    """Every shard takes a part of each sweep, and whole items and checks in turn."""
    whole = [unit.key for unit in job.units if unit.kind != "sweep"]
    shards = []
    for number in range(job.host.shards):
        units = [u for u in job.units if u.kind == "sweep" or whole.index(u.key) % job.host.shards == number]
        keys = {unit.key for unit in units}
        shards.append(job._replace(shard=number, units=units, trials=[t for t in job.trials if t.unit in keys]))
    return [shard for shard in shards if shard.trials]


def count_builds(plan: Plan, job: Job) -> int:
    """The builds that a job needs at least, with nothing cached."""
    if not job.host.build:
        return 0
    git = Repository(plan.manifest.source)
    commits = {commit for trial in job.trials for commit in trial.sides.values()}
    read = functools.partial(git.raw, "cat-file", "blob")
    return len({code_key(git.raw("ls-tree", "-r", "-z", commit), job.host.test_files, read) for commit in commits})


def _command(recipe: Recipe) -> str:
    path = os.path.relpath(recipe.path or "recipe.toml")
    return shlex.join(
        ["console", "run", str(recipe.path) if path.startswith("../../") else path, *flag_words(recipe.options)]
    )


def flag_words(options: Options) -> list[str]:
    words: list[str] = []
    for flag, values in (("--host", options.hosts), ("--item", options.items), ("--patch", options.patches)):
        words += [word for value in values for word in (flag, value)]
    for candidate in options.candidates:
        words += ["--try", *candidate.values()]
    words += ["--base", options.base] if options.base else []
    words += ["--runs", str(options.runs)] if options.runs else []
    return words + ["--fetch"] * options.fetch


class _Planner:
    def __init__(self, recipe: Recipe, found: Candidates) -> None:
        self.recipe, self.found, self.git = recipe, found, found.git
        chosen = [name for given in recipe.options.patches for name in found.expand(given)]
        self.chosen = chosen or list(found.by_name)
        self.submodules, self.lfs_files = unshipped(self.git, found.base)
        self._triggered = functools.cache(self._lay_trigger)
        self._history = functools.cache(self._find_history)
        self._blends: dict[tuple[object, ...], dict[str, str]] = {}

    def notices(self) -> list[str]:
        return self._unshipped_files() + self._absent_files()

    def _unshipped_files(self) -> list[str]:
        if all(host.checkout for host in self.recipe.hosts):
            return []
        kinds = (
            ("Submodules are empty on the host", self.submodules),
            ("LFS files are only pointers on the host", self.lfs_files),
        )
        return [
            f"{what}: {listed(paths, 10)}. If the tests need them, use `checkout`." for what, paths in kinds if paths
        ]

    def _absent_files(self) -> list[str]:
        """So that a mistyped path shows before an hour's build."""
        paths = {posixpath.normpath(e.path) for u in self.recipe.units for e in map(parse_entry, u.tests) if e.path}
        paths -= {change.path for c in self.found.by_name.values() if c.split for change in c.split.differences}
        paths = {path for path in paths if path.endswith(".py") and not path.startswith(("..", "/"))}
        listing = b"\0" + self.git.raw("ls-tree", "-r", "-z", "--name-only", self.found.base) if paths else b""
        absent = [p for p in sorted(paths) if not any(os.fsencode(f"{start}{p}\0") in listing for start in "\0/")]
        return [f"Neither the base nor a patch has {listed(absent, 10)}."] if absent else []

    def _own_files(self, unit: Unit, host: Host) -> list[str]:
        """What an item runs is its test wherever it lies, or a patch could loosen it and pass for a fix."""
        if unit.kind != "item" or host.test_files is not None:
            return []
        names = ["".join(found) for found in _SCRIPT.findall(unit.command)]
        names += [m.replace(".", "/") + end for m in _MODULE.findall(unit.command) for end in (".py", "/__main__.py")]
        is_doctest = any("doctest" in arg for arg in (*host.args, *unit.args))
        for entry in map(parse_entry, unit.tests):
            if entry.path.endswith(".py") and not is_doctest and "." not in "".join(entry.names):
                names.append(entry.path)
        return [posixpath.normpath(posixpath.join(start, name)) for name in names for start in (host.cwd, ".")]

    def _is_test(self, host: Host) -> Callable[[str], bool]:
        own = {path for unit in self.recipe.units for path in self._own_files(unit, host)}
        return test_matcher(host.test_files, own)

    def patches(self, host: Host) -> list[Patch]:
        is_test = self._is_test(host)
        return [
            c.patch._replace(files=c.split.files(is_test)) if c.split else c.patch for c in self.found.by_name.values()
        ]

    def job(self, run: str, host: Host) -> Job:
        patches = {patch.name: patch for patch in self.patches(host)}
        units, trials = [], []
        for unit in self.recipe.units:
            if (unit.hosts and host.name not in unit.hosts) or (host.reproduce_only and unit.kind != "item"):
                continue
            if own := self._trials(unit, host, patches):
                changed = {
                    file.path for trial in own if trial.patch for file in patches[trial.patch].files if file.is_test
                }
                scripts = [path for path in self._own_files(unit, host) if unit.command and path in changed]
                units.append(unit._replace(scripts=list(dict.fromkeys(scripts))))
                trials += own
        source = self.git.source
        listed_patches = [] if host.reproduce_only else list(patches.values())
        job = Job(run, source.project, host, self.found.origin, source.object_format, units, listed_patches, trials)
        return job._replace(own_tests=sorted({path for unit in units for path in self._own_files(unit, host)}))

    def _trials(self, unit: Unit, host: Host, patches: dict[str, Patch]) -> list[Trial]:
        given = list(patches) if unit.patches is None else unit.patches
        names = [name for one in given for name in self.found.expand(one) if name in self.chosen]
        if given and not names:
            return []
        if host.reproduce_only or not names:
            sides = {"base": self.found.base}
            for patch in [patches[name] for name in names if patches[name].changes_tests][:1]:
                sides["control"] = self._sides(patch, host).get("control", patch.commit)
            return [self._complete(unit, host, Trial(unit.key, None, sides))]
        trials = []
        for name in dict.fromkeys(names):
            patch, rival = patches[name], unit.patches is None or name not in unit.patches
            trial = Trial(unit.key, name, problem=patch.problem, detail=patch.detail, rival=rival)
            if patch.commit:
                trial = trial._replace(sides=self._sides(patch, host))
                trial = self._unless_out_of_reach(trial, self.found.by_name[name], host)
            trials.append(self._complete(unit, host, trial))
        return trials

    def _sides(self, patch: Patch, host: Host) -> dict[str, str]:
        split, key = self.found.by_name[patch.name].split, (patch.name, *patch.files)
        if key not in self._blends:
            sides = self._blends[key] = {"base": patch.base, "patched": patch.commit}
            if split and patch.changes_code and patch.changes_tests:
                is_test = self._is_test(host)
                sides["control"] = split.blend(is_test, 1, f"The tests of {patch.name} alone")
                sides["original"] = split.blend(is_test, 0, f"The code of {patch.name} alone")
        return self._blends[key]

    def _unless_out_of_reach(self, trial: Trial, candidate: Candidate, host: Host) -> Trial:
        paths = candidate.split.out_of_reach(self.lfs_files) if candidate.split and not host.checkout else []
        detail = (
            f"The patch changes {listed(paths)}, a submodule or LFS file that does not reach the host. Use `checkout`."
        )
        return trial._replace(problem="setup_failed", detail=detail) if paths else trial

    def _complete(self, unit: Unit, host: Host, trial: Trial) -> Trial:
        sides = {side: commit for side, commit in trial.sides.items() if side != "control" or unit.kind == "item"}
        try:
            if self.found.base_problem:
                raise self.found.base_problem
            if unit.trigger and sides:
                plain = {"untriggered": sides["patched"]} if "patched" in sides else {}
                sides = {side: self._triggered(unit.trigger, commit) for side, commit in sides.items()} | plain
        except DoesNotApply as error:
            return trial._replace(sides={}, problem="patch_conflict", detail=error.detail)
        # In a stack the part below may be the fix, which the base's history cannot show.
        is_lowest = not trial.patch or not self.found.by_name[trial.patch].patch.on
        history = None
        if (unit.reported_at or unit.fixed_by) and is_lowest and not host.reproduce_only:
            bisect = not host.build if unit.bisect is None else unit.bisect
            history = self._history(unit.reported_at, unit.fixed_by, bisect)
        return trial._replace(sides=sides, history=history)

    def _lay_trigger(self, file: str, commit: str) -> str:
        pieces = read_series(self.git, self.recipe.locate(file))
        tree, _ = apply_series(self.git, pieces, commit, f"the trigger {Path(file).name}")
        return self.git.commit(tree, commit, "With the trigger")

    def _find_history(self, reported_at: str, fixed_by: str, bisect: bool) -> History:
        git, refs, base = self.git, self.found.refs, self.found.origin
        if fixed_by:
            fix = refs.resolve(fixed_by, "fixed_by")
            if not git.is_ancestor(fix, base):
                raise ConsoleError(f"fixed_by: the base does not have {fixed_by}. Try it as a patch, with `commits`.")
            return History([refs.resolve(f"{fix}^", "fixed_by"), fix], ["", git.subject(fix)], ends_at_base=False)
        reported = refs.resolve(reported_at, "reported_at")
        if git.is_ancestor(base, reported):
            if base == reported:
                return History([reported], [""], bisect=False)
            raise ConsoleError(f"reported_at: {reported_at} is newer than the base. Choose a later `base`.")
        if not bisect:
            return History([reported], [""], bisect=False)
        # A release is often tagged on a side branch, and the bug may be on that branch only.
        fork = git.attempt("merge-base", reported, base)
        start = [reported] if fork in (reported, None) else [reported, str(fork)]
        log = git("log", "--reverse", "--first-parent", "--format=%H %s", f"{start[-1]}..{base}", "--")
        rows = [line.partition(" ") for line in log.split("\n") if line]
        return History(start + [row[0] for row in rows], [""] * len(start) + [row[2] for row in rows], True, len(start))
