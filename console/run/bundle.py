"""A run in one file, with its sides' trees, that someone else can open or repeat."""

import json
import re
import shlex
import shutil
import tempfile
import time
import zipfile
from pathlib import Path
from typing import IO, Any

from console import home
from console.errors import ConsoleError
from console.evidence.job import Host, Job
from console.recipe import keys
from console.recipe.checker import Checker
from console.recipe.hosts import HostBook
from console.recipe.model import Options
from console.run import store
from console.run.control import secrets_of
from console.run.driver import unmasked
from console.run.plan import Plan, flag_words, shards_of
from console.trees import packs
from console.trees.repository import GitError, Repository, own_repository
from console.worker.files import file_sha256

UNPACKED_LIMIT = 32 * 1024**3
_PRIVATE = ("lock", "cancel")
# These belong to the machine of whoever made the bundle, unless [run] gives them for every host.
_MACHINE_KEYS = {"activate", "python", "teardown", "health"}


def find_run(name: str) -> store.StoredRun:
    return open_bundle(Path(name)) if Path(name).is_file() else store.find(name)


def write_bundle(run: store.StoredRun, target: IO[bytes]) -> str:
    """Returns a warning, if the trees could not be included."""
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path in sorted(run.path.rglob("*")):
            if path.is_file() and not (path.name in _PRIVATE and path.parent.parent.name == "parts"):
                archive.write(path, path.relative_to(run.path))
        if run.is_bundle:
            return ""
        commits = list(dict.fromkeys(commit for part in run.parts() for commit in part.job().commits()))
        try:
            git = Repository(run.manifest.source)
            parents = packs.parents_of(git, commits)
            with archive.open("trees.pack", "w", force_zip64=True) as pack:
                pack.writelines(packs.pack(git, commits, []))
        except ConsoleError as error:
            return f"The bundle can be opened but not repeated, because the trees are gone: {error}"
        archive.writestr("trees.json", json.dumps(parents))
    return ""


def open_bundle(path: Path) -> store.StoredRun:
    folder = home.private_dir("bundles") / file_sha256(path)[:16]
    if not folder.exists():
        try:
            with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory(dir=folder.parent) as draft:
                archive.getinfo("run.json")
                if sum(member.file_size for member in archive.infolist()) > UNPACKED_LIMIT:
                    raise ConsoleError(
                        f"{path} unpacks to more than {UNPACKED_LIMIT >> 30} GiB. Ask for a smaller bundle."
                    )
                archive.extractall(f"{draft}/run")
                shutil.move(f"{draft}/run", folder)
        except (zipfile.BadZipFile, KeyError, EOFError):
            raise ConsoleError(
                f"{path} is not a whole bundle. Make one with `console export RUN --format bundle`."
            ) from None
    return store.StoredRun(folder, is_bundle=True)


def plan_repeat(run: store.StoredRun, bundle_name: str, host_names: list[str]) -> Plan:
    """The bundle's experiment on the reader's own hosts. Nothing says where to connect but the reader."""
    secrets = secrets_of(run)
    jobs = [unmasked(job, secrets) for part in run.parts() if (job := part.job()).trials]
    jobs = [job for job in jobs if not job.host.reproduce_only] or jobs
    first = jobs[0]
    git = _import_trees(run, first)
    manifest = run.manifest._replace(
        id=store.new_id(), created=time.time(), source=git.source, recipe_path="", repeats=run.id,
        command=shlex.join(["console", "rerun", bundle_name, *flag_words(Options(hosts=host_names))]),
        notices=[f"This repeats run {run.id}, from a bundle.", *run.manifest.notices],
    )  # fmt: skip
    whole = first._replace(
        run=manifest.id, project=git.source.project, reuse=None,
        units=list({unit.key: unit for job in jobs for unit in job.units}.values()),
        trials=list({(t.unit, t.patch): t for job in reversed(jobs) for t in job.trials}.values()),
    )  # fmt: skip
    hosts = _own_hosts(first.host, run.manifest.recipe.get("run", {}), host_names or ["local"])
    secrets.learn(pair for host in hosts for pair in host.env.items())
    texts = {
        (name, suffix): path.read_bytes()
        for name in (None, *(patch.name for patch in manifest.patches))
        for suffix in ("diff", "mbox")
        if (path := run.patch_file(name, suffix)).exists()
    }
    return Plan(manifest, [shard for host in hosts for shard in shards_of(whole._replace(host=host))], texts, secrets)


def _own_hosts(original: Host, shared: dict[str, Any], names: list[str]) -> list[Host]:
    values = {key: getattr(original, key) for key in keys.RUN if key not in _MACHINE_KEYS}
    settings = {key: value for key, value in values.items() if value != Host._field_defaults[key]}
    checker = Checker("the bundle")
    book = HostBook(checker, {"run": settings | {k: v for k, v in shared.items() if k in _MACHINE_KEYS}}, Path.cwd())
    hosts = [book.host(name) for name in names]
    checker.finish()
    return hosts


def _import_trees(run: store.StoredRun, job: Job) -> Repository:
    if not (run.path / "trees.json").exists():
        raise ConsoleError("This bundle has no trees, so it cannot be repeated. Ask for a new one.")
    commits = json.loads((run.path / "trees.json").read_bytes())
    if not all(re.fullmatch("[0-9a-f]{40,64}", commit) for commit in [*commits, *job.commits()]):
        raise ConsoleError("This bundle is damaged. Ask for a new one.")
    git = own_repository("bundle", run.path.name, "sha256" if len(job.origin) == 64 else "sha1")
    try:
        git("index-pack", "--stdin", stdin=(run.path / "trees.pack").read_bytes())
    except GitError as error:
        raise ConsoleError(f"This bundle's trees are damaged ({error.said}). Ask for a new one.") from None
    return git


def commands_of(plan: Plan) -> list[str]:
    """All that a plan would run, for the reader to approve."""
    lines = []
    for job in plan.jobs:
        host = job.host
        lines.append(f"On {host.name}, with the code in the bundle:")
        named = {key: getattr(host, key) for key in ("activate", "python", "build", "health", "teardown")}
        named |= {f"record {name}": command for name, command in host.record.items()}
        named["cwd"] = "" if host.cwd == "." else host.cwd
        lines += [f"  {name}: {command}" for name, command in named.items() if command]
        for unit in job.units:
            env = [f"{name}={shlex.quote(value)}" for name, value in (host.env | unit.env).items()]
            command = (
                unit.command
                or f"{shlex.join(['pytest', *host.args, *unit.args])} on {', '.join(unit.tests) or 'all tests'}"
            )
            lines.append(f"  {unit.kind}: {' '.join([*env, command])}")
    return list(map(plan.secrets.mask, lines))
