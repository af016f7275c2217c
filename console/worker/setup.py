"""What comes before a job's first test: its locks, its devices, and a description of the host."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from ..base.codec import to_data
from ..base.files import digest
from ..base.git import Git
from ..model import events as ev
from ..model import journal_format
from ..model.job import Host, Job
from ..model.settings import MeasureSettings
from ..model.vocabulary import Reason
from ..protocol.entry import IMAGE_VARIABLE, NODE_VARIABLE, OWN_PYTHON_VARIABLE
from ..protocol.layout import host_name
from ..questions.judgement import judge_job
from ..schedulers.table import QUEUES
from .devices.slots import Slots
from .job.commands import PlacedTree
from .job.context import JobContext
from .job.interpreter import HOSTS_PYTHON
from .runners.measure.results_file import put_back
from .runners.table import check_host
from .switches import switches_in
from .workspace import installed
from .workspace.workspace import Workspace

RECORD_SECONDS = 300
MAX_FRESH_STARTS = 5
# Host settings that are no part of its software.
_WITHOUT_BEARING = (
    *("keep", "reconnect_timeout", "transport", "lock_dir", "devices", "artifacts", "teardown"),
    *("stacks_after", "build_timeout", "timeout", "max_time"),
)
_LOGIN_VARIABLES = re.compile(
    r"(_|PWD|OLDPWD|SHLVL|DISPLAY|COLUMNS|LINES|WINDOWID|PYTEST_CURRENT_TEST)$"
    rf"|(HOSTNAME|NVIDIA_VISIBLE_DEVICES|{NODE_VARIABLE})$"  # these differ from pod to pod
    r"|SSH_|TERM|TMUX|XDG_SESSION|DBUS_"
)


@contextlib.contextmanager
def set_up(context: JobContext, reuses_kernels: bool = False) -> Iterator[tuple[Workspace, Slots]]:
    """However the block ends, the devices are given back and the host is put in order."""
    job, journal = context.job, context.journal
    workspace = Workspace(context)
    slots = Slots(job, journal, context.waiter)
    try:
        _put_results_files_back(context)
        check_host(job)
        if os.environ.pop(OWN_PYTHON_VARIABLE, None):
            journal.notice("python3 has no pytest, so the console's own interpreter ran the tests.")
        tree = workspace.open()
        if job.questions:
            slots.open()
        record = _record_outputs(context, tree)
        toolchain = installed.toolchain(job.host, record)
        packages = installed.packages_but_from(tree.root)
        workspace.use_toolchain(toolchain, packages)
        editable = installed.editable_code(
            tree.root, functools.cache(lambda: workspace.store.git.files(job.origin))
        )
        cards = sorted({(device.model, device.driver) for device in slots.devices})
        layers = workspace.packages_key
        if layers and job.looks_for_releases:  # any side may get newer ones, so no result holds
            layers = [job.run]
        software = digest(
            toolchain,
            packages,
            installed.code(),
            editable,
            cards,
            _settings(job.host),
            *layers,
            *filter(None, [os.environ.get(IMAGE_VARIABLE)]),
        )
        if reuses_kernels:
            workspace.reuse_kernels(digest(software, _steady_env()))

        earlier = journal.evidence.described
        described = _describe(context, tree, slots.devices, record, software, workspace.store.git)
        # First, or a worker that dies in between would leave old results under the new description.
        if earlier and (
            context.folder.start_over.exists() or not _may_go_on(job, earlier, described)
        ):
            _start_over(context)
        context.folder.start_over.unlink(missing_ok=True)
        journal.emit(described)
        if earlier and earlier.image != described.image:
            journal.notice(
                f"The image changed in mid-run. What was decided by then ran in {earlier.image}."
            )
        if earlier is None:
            _reuse_earlier_results(context, described)
        yield workspace, slots
    finally:
        slots.close()
        workspace.close()


def _put_results_files_back(context: JobContext) -> None:
    """Those that a worker had set aside when it died. A tree of the console's own needs none."""
    root = Path(context.job.host.machine.checkout or context.folder.scratch).expanduser()
    for question in context.job.questions:
        if name := question.settings_as(MeasureSettings).results:
            put_back(name, root, context.folder.path)


def _may_go_on(job: Job, earlier: ev.HostDescribed, now: ev.HostDescribed) -> bool:
    """Both sides need the same device and image. A new machine has also installed anew."""
    if job.host.machine.provider and (job.looks_for_releases or earlier.software != now.software):
        return False
    return _hardware(earlier) == _hardware(now) and earlier.image == now.image


def _hardware(described: ev.HostDescribed) -> object:
    cards = [
        (device.number, device.model, device.driver, device.uuid) for device in described.devices
    ]
    return described.hostname, cards


def _start_over(context: JobContext) -> None:
    """A queue that ends each job early, and starts the next elsewhere, would go on for ever."""
    journal = context.journal
    for question in judge_job(context.job, journal.evidence).unfinished_questions:
        journal.emit(ev.ResultsDiscarded(question))
        if journal.evidence.fresh_starts[question] >= MAX_FRESH_STARTS:
            detail = (
                f"It was stopped and moved to other hardware {MAX_FRESH_STARTS} times, and each "
                "time had to start over. Give the job more time, or one node and device."
            )
            journal.emit(ev.QuestionBlocked(question, Reason.SETUP_FAILED, detail))


def _record_outputs(context: JobContext, tree: PlacedTree) -> dict[str, str]:
    outputs = {}
    for name, command in context.job.host.environment.record.items():
        env = context.commands.environment(tree, {"PYTHONSAFEPATH": "1"})
        done = context.commands.run(
            command, label=f"record {name}", cwd=tree.root, env=env, seconds=RECORD_SECONDS
        )
        outputs[name] = done.output if done.ok else done.summary(lines=2)
    return outputs


def _describe(
    context: JobContext,
    tree: PlacedTree,
    devices: list[ev.Device],
    record: dict[str, str],
    software: str,
    git: Git,
) -> ev.HostDescribed:
    job = context.job
    commit = next((patch.commit for patch in reversed(job.patches) if patch.commit), job.origin)
    variables = switches_in(os.environ, git, commit)
    for question in job.questions:
        variables |= {n: value for n, value in question.env.items() if n.startswith("PYTORCH_TEST")}
    hostname = host_name()
    # A queue or a provider chooses among machines that are meant to be alike.
    is_one_of_many = job.host.machine.scheduler_options or job.host.machine.provider
    machine = "" if is_one_of_many else (hostname, os.uname().release)
    image = re.search("[0-9a-f]{64}$", os.environ.get(IMAGE_VARIABLE, ""))
    return ev.HostDescribed(
        hostname=hostname,
        python=tree.python.version,
        executable=HOSTS_PYTHON.executable,
        pytest=installed.pytest_version(tree.python) or "",
        system=f"{os.uname().sysname} {os.uname().machine}",
        workdir=str(context.work_folder.root),
        tree=str(tree.root),
        devices=devices,
        record=record,
        variables=variables,
        fingerprint=digest(software, machine, _steady_env(), context.job.host.timeout),
        software=software,
        image=f"sha256:{image[0]}" if image and job.host.machine.image else "",
    )


def _settings(host: Host) -> dict[str, object]:
    return {key: value for key, value in to_data(host).items() if key not in _WITHOUT_BEARING}


def _steady_env() -> dict[str, str]:
    """The environment, less what differs with each login and each queued job."""
    of_queues = tuple(queue.job_variables for queue in QUEUES.values())
    steady = {}
    for name, value in os.environ.items():
        if not (_LOGIN_VARIABLES.match(name) or name.startswith(of_queues)):
            steady[name] = value
    return steady


def _reuse_earlier_results(context: JobContext, described: ev.HostDescribed) -> None:
    reuse = context.job.reuse
    if reuse is None or reuse.fingerprint != described.fingerprint:
        return
    if reuse.places != described.places:
        return
    for event in filter(None, map(journal_format.decode, reuse.events)):
        context.journal.emit(event, flush=False)
    context.journal.notice(
        f"The base's results are reused from run {reuse.run}: "
        "tree, host and environment are the same."
    )
