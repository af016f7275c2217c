"""The commands that run one test on its host, in the tree that the run used."""

import shlex

from console.judge.answer import Answer
from console.model.test_ids import pytests_id
from console.model.vocabulary import Sanitizer, Side
from console.run.store.state import RunState


def commands_for(state: RunState, answer: Answer, test: str) -> list[str]:
    host = state.jobs_on(answer.host)[0].job.host
    question = answer.question
    shell = ["console", "shell", state.run.id, "--host", host.name, "--item", question.name]
    if answer.patch:
        shell += ["--patch", answer.patch, "--side", Side.PATCHED]
    tool = ""  # the shell has the variables of those that are compiled in
    if question.sanitizer in (Sanitizer.VALGRIND, Sanitizer.COMPUTE_SANITIZER):
        tool = shlex.join([question.sanitizer, *question.sanitizer_args]) + " "
    if question.command:
        command = f"{tool}bash -c {shlex.quote(question.command)}" if tool else question.command
        return [shlex.join(shell), command]
    target = shlex.quote(pytests_id(test))
    if host.cwd != ".":
        target = f'"$CONSOLE_TREE"/{target}'
    arguments = map(shlex.quote, host.args + question.args)
    return [shlex.join(shell), tool + " ".join(['"$CONSOLE_PYTHON" -m pytest', *arguments, target])]
