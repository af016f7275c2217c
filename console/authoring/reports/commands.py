"""The commands in a report. They are taken apart, so that nothing else on their line is run."""

import itertools
import re
import shlex
from typing import NamedTuple

from console.authoring.reports.launches import Launch, launch_of
from console.base.secret_values import is_secret_name, secrets_in_urls

_COMMAND = re.compile(
    r"test\w*\[[^]]{0,1000}\]|"  # what a test's parameters hold is neither command nor variable
    r"""((?:(?<![\w.=-])[A-Z_][A-Z0-9_]*=(?:"[^"]*"|'[^']*'|[^\s"']*)\s+){0,30})"""  # its variables
    r"(?:(?<![\w./-])[\w./-]*/bin/|(?<![\w./-]))"
    r"((?:python[\d.]*|pytest|py\.test|torchrun|mpirun|mpiexec|deepspeed|accelerate launch"
    r"|(?<!`)(?:ba)?sh)\s)"
)
_MAY_HOLD_COMMAND = re.compile(r"python|pytest|py\.test|torchrun|mpi|deepspeed|accelerate|sh\s")
_LOOKED_UP = re.compile(r"(?:\$\(|`)(?:which|command -v|type -p) (pytest|python[\d.]*)[)`]")
MAX_COMMANDS_IN_LINE = 8
_EXPORT = re.compile(r"\bexport ([^;&|`]+)")
# With the index of one sample, a patch that mends only that one would pass. The last two are the
# reporter's own choice of GPU.
_UNWANTED_VARIABLE = re.compile(
    r"PYTORCH_PRINT_REPRO_ON_FAILURE|PYTORCH_OPINFO_SAMPLE_INPUT_INDEX"
    r"|\w+_VISIBLE_DEVICES|ZE_AFFINITY_MASK"
)
_LAUNCHER = re.compile(r"torchrun|mpirun|mpiexec|deepspeed|accelerate|torch\.distributed\.\w+")
_PROCESSES = re.compile(
    r"(?:--nproc[-_]per[-_]node|--num[-_](?:processes|gpus)|-np|^mpi\w+ -n)[ =](\d+)"
)
_NAME_ALONE = re.compile(r"(\w+\.)?test\w+(\[.*\])?")
_REDIRECTION = re.compile(r"\s(?:\d?>|#)")


class Command(NamedTuple):
    env: dict[str, str]
    words: list[str]

    @property
    def program(self) -> str:
        """Or the module that Python runs."""
        return self.value_of("-m") if self.words[0].startswith("python") else self.words[0]

    @property
    def has_launcher(self) -> bool:
        """Whether it starts several processes, which pytest alone would not."""
        return bool(_LAUNCHER.fullmatch(self.program))

    @property
    def launch(self) -> Launch | None:
        return launch_of(self.program, self.words)

    @property
    def needs_its_launcher(self) -> bool:
        """Whether no keys of an item can stand for it."""
        return self.has_launcher and not self.launch

    @property
    def processes(self) -> int:
        found = _PROCESSES.search(" ".join(self.words))
        return int(found[1][:4]) if found else 1

    @property
    def keywords(self) -> str:
        """Its -k, if that is more than a test's name."""
        return "" if _NAME_ALONE.fullmatch(self.value_of("-k")) else self.value_of("-k")

    def value_of(self, option: str) -> str:
        return self.words[self.words.index(option) + 1] if option in self.words[:-1] else ""


def command_in(line: str) -> Command | None:
    """The first, unless another launches pytest."""
    if not _MAY_HOLD_COMMAND.search(line):
        return None
    line = _LOOKED_UP.sub(r"\1", line)
    starts = (found for found in _COMMAND.finditer(line) if found[2])
    commands = [_command_at(found) for found in itertools.islice(starts, MAX_COMMANDS_IN_LINE)]
    launching = [command for command in commands if command and command.launch]
    if launching and not (commands[0] and commands[0].has_launcher):
        return launching[0]
    return commands[0] if commands else None


def _command_at(found: re.Match[str]) -> Command | None:
    line = found.string
    text = line[found.start(2) :].partition("`")[0]
    text = re.sub(r"\\(?=\w+[\\.])", "/", text)  # a path from Windows
    if not re.search("""["']""", text):
        text = _REDIRECTION.split(text)[0]
    lexer = shlex.shlex(text, posix=True, punctuation_chars=";&|<>")
    lexer.whitespace_split = True
    words = []
    try:
        for word in lexer:
            if word and not word.strip(";&|<>"):
                break
            words.append(word)
        exported = " ".join(_EXPORT.findall(line, 0, found.start()))
        assignments = [word.partition("=") for word in shlex.split(f"{exported} {found[1]}")]
    except ValueError:
        return None
    command = Command({name: value for name, _, value in assignments if _suits(name, value)}, words)
    if launch := command.launch:
        if launch.program == "torchrun":  # it is given a free port
            command.env.pop("MASTER_ADDR", None)
            command.env.pop("MASTER_PORT", None)
        for option, word in itertools.pairwise(words[: len(words) - len(launch.arguments)]):
            name, is_set, value = word.partition("=")
            if option == "-x" and is_set and _suits(name, value):  # Open MPI passes it on
                command.env[name] = value
    return command


def _suits(variable: str, value: str) -> bool:
    """Not a secret, and nothing that belongs to the reporter's machine."""
    if _UNWANTED_VARIABLE.fullmatch(variable) or re.search(r"[/$\\~]|^\.", value):
        return False
    is_name = re.fullmatch(r"[A-Z_][A-Z0-9_]*", variable) and not variable.endswith("PATH")
    return bool(is_name) and not (is_secret_name(variable) or secrets_in_urls(value))
