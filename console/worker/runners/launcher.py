"""The command that starts a question's ranks."""

from __future__ import annotations

import os
import posixpath
import shutil
import socket
from collections.abc import Mapping

from ...base.git import Git
from ...model.job import Job, Question, launcher_words
from ...model.vocabulary import Side
from ..job.interpreter import Interpreter


def launcher_command(question: Question, env: Mapping[str, str], python: str) -> list[str]:
    """Empty if it has no ranks. `python` stands in where torch has come without its scripts."""
    words = launcher_words(question)
    if not question.ranks:
        return words
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    program = words[:1] if _is_on_path(words[0], env) else [python, "-m", "torch.distributed.run"]
    return [*program, "--master-port", str(port), *words[1:]]


def missing_launcher(
    question: Question, job: Job, env: dict[str, str], git: Git, python: Interpreter
) -> str:
    """Why the host cannot start the ranks, as far as is known before any build."""
    if not question.has_ranks:
        return ""
    program = launcher_words(question)[0]
    if "/" in program and not os.path.isabs(program):
        path = posixpath.normpath(posixpath.join(job.host.cwd, program))
        trees = {trial.sides.get(Side.BASE, job.origin) for trial in job.trials}
        may_be_made = job.host.environment.build or job.host.machine.checkout
        is_there = may_be_made or all(path in git.files(tree) for tree in trees)
        return "" if is_there else f"The launcher {program} is not in the base's tree."
    if _is_on_path(program, python.activated(env)):
        return ""
    if not question.ranks:
        return f"The host has no launcher {program}. Install it, or put it on PATH with `activate`."
    is_built_here = "torch/distributed/run.py" in git.files(job.origin)
    if is_built_here or python.find("torch"):
        return ""
    return "`ranks` needs torchrun, and the host has no torch. Install it, or give `launcher`."


def _is_on_path(program: str, env: Mapping[str, str]) -> bool:
    return shutil.which(program, path=env.get("PATH")) is not None
