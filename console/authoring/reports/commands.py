"""The commands in a report. They are taken apart, so that nothing else on their line is run."""

import re
import shlex
from typing import NamedTuple

from console.base.secret_values import is_secret_name, secrets_in_urls

_COMMAND = re.compile(
    r"test\w*\[[^]]{0,1000}\]|"  # what a test's parameters hold is neither command nor variable
    r"""((?:(?<![\w.=-])[A-Z_][A-Z0-9_]*=(?:"[^"]*"|'[^']*'|[^\s"']*)\s+){0,30})"""  # its variables
    r"(?:(?<![\w./-])[\w./-]*/bin/|(?<![\w./-]))"
    r"((?:python[\d.]*|pytest|py\.test|torchrun|mpirun|mpiexec|deepspeed|accelerate launch"
    r"|(?<!`)(?:ba)?sh)\s.*)"
)
_EXPORT = re.compile(r"\bexport ([^;&|`]+)")
# With the index of one sample, a patch that mends only that one would pass. The last two are the
# reporter's own choice of GPU.
_UNWANTED_VARIABLE = re.compile(
    r"PYTORCH_PRINT_REPRO_ON_FAILURE|PYTORCH_OPINFO_SAMPLE_INPUT_INDEX"
    r"|\w+_VISIBLE_DEVICES|ZE_AFFINITY_MASK"
)
_LAUNCHER = re.compile(r"torchrun|mpirun|mpiexec|deepspeed|accelerate|torch\.distributed\.\w+")
_PROCESSES = re.compile(r"(?:--nproc[-_]per[-_]node|--num[-_](?:processes|gpus)|-np)[ =](\d+)")
_NAME_ALONE = re.compile(r"(\w+\.)?test\w+(\[.*\])?")
_REDIRECTION = re.compile(r"\s(?:\d?>|#)")


class Command(NamedTuple):
    env: dict[str, str]
    words: list[str]

    @property
    def has_launcher(self) -> bool:
        """Whether it starts several processes, which pytest alone would not."""
        return any(_LAUNCHER.fullmatch(word) for word in self.words[:3])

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
    if not (found := next((found for found in _COMMAND.finditer(line) if found[2]), None)):
        return None
    text = found[2].partition("`")[0]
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
    return Command({name: value for name, _, value in assignments if _suits(name, value)}, words)


def _suits(variable: str, value: str) -> bool:
    """Not a secret, and nothing that belongs to the reporter's machine."""
    if _UNWANTED_VARIABLE.fullmatch(variable) or re.search(r"[/$\\~]|^\.", value):
        return False
    is_name = re.fullmatch(r"[A-Z_][A-Z0-9_]*", variable) and not variable.endswith("PATH")
    return bool(is_name) and not (is_secret_name(variable) or secrets_in_urls(value))
