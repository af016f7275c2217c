"""The commands that run one test on its host, in the tree that the run used."""

import shlex

from console.judge.answer import Answer
from console.model.test_ids import pytests_id
from console.model.vocabulary import Side
from console.report.repeating import tool_prefix
from console.run.store.state import RunState


def shell_arguments(run_id: str, answer: Answer) -> list[str]:
    """For the command `console`."""
    words = ["shell", run_id, "--host", answer.host, "--item", answer.question.name]
    if answer.variant:
        words += ["--variant", answer.variant]
    if answer.patch:
        words += ["--patch", answer.patch, "--side", Side.PATCHED]
    return words


def commands_for(state: RunState, answer: Answer, test: str) -> list[str]:
    host = state.jobs_on(answer.lane)[0].job.host
    question = answer.question
    shell = ["console", *shell_arguments(state.run.id, answer)]
    tool = tool_prefix(question)  # the shell has the variables of the other sanitizers
    if question.command:
        command = f"{tool}bash -c {shlex.quote(question.command)}" if tool else question.command
        return [shlex.join(shell), command]
    target = shlex.quote(pytests_id(test))
    if host.cwd != ".":
        target = f'"$CONSOLE_TREE"/{target}'
    arguments = map(shlex.quote, host.args + question.args)
    return [shlex.join(shell), tool + " ".join(['"$CONSOLE_PYTHON" -m pytest', *arguments, target])]
