"""Opens a job's folder for work."""

from __future__ import annotations

import json
import os
from typing import NamedTuple

from ...base.codec import from_data
from ...base.files import read_json, remove
from ...base.git import forget_callers_repository
from ...base.locks import user_name
from ...base.secrets import Secrets
from ...model.job import Job
from ...protocol.entry import SECRETS_VARIABLE
from ...protocol.layout import JobFolder, WorkFolder
from .commands import Commands
from .journal import Journal
from .stopping import StopSignal, Waiter


class JobContext(NamedTuple):
    """A job and its services. Whatever takes it hands its own parts only those that they use."""

    job: Job
    folder: JobFolder
    work_folder: WorkFolder
    journal: Journal
    stop: StopSignal
    waiter: Waiter
    commands: Commands


def open_job(folder: JobFolder, echo: bool = False) -> JobContext:
    """With `echo`, phases and output also go to standard error."""
    secrets = Secrets(json.loads(os.environ.pop(SECRETS_VARIABLE, "{}")))
    job = _read_job(folder, secrets)
    secrets.learn(os.environ.items())
    forget_callers_repository()
    remove(folder.scratch)
    folder.scratch.mkdir()
    journal = Journal(folder, secrets, echo)
    stop = StopSignal(folder.cancel)
    return JobContext(
        job=job,
        folder=folder,
        work_folder=WorkFolder(),
        journal=journal,
        stop=stop,
        waiter=Waiter(
            journal,
            stop,
            holder=f"{user_name()} (run {job.run})",
            lock_dir=job.host.machine.lock_dir,
        ),
        commands=Commands(job.host, folder, journal, stop),
    )


def _read_job(folder: JobFolder, secrets: Secrets) -> Job:
    """Settings get their secrets back. Names stay masked, since the controller knows them so."""
    spec = read_json(folder.spec)
    masked = from_data(Job, spec)
    clear = from_data(Job, secrets.unmask(spec))
    names = [question.name for question in masked.questions]
    questions = [question._replace(name=name) for question, name in zip(clear.questions, names)]
    return masked._replace(host=clear.host, questions=questions)
