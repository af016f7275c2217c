"""The inherited variables that may change what the tests do, and that a reviewer may be shown."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping

from ..base.git import Git
from ..base.secret_values import is_secret_name, secrets_in_command

_OF_FRAMEWORKS = re.compile(
    r"(PYTORCH|TORCH|TORCHDYNAMO|TORCHINDUCTOR|TRITON|NUMBA|JAX|XLA)_"
    r"|(CUDA_LAUNCH_BLOCKING|HIP_LAUNCH_BLOCKING|AMD_SERIALIZE_KERNEL|CUBLAS_WORKSPACE_CONFIG"
    r"|NVIDIA_TF32_OVERRIDE|HSA_OVERRIDE_GFX_VERSION|ATEN_CPU_CAPABILITY|PYTEST_ADDOPTS"
    r"|PYTHONOPTIMIZE|PYTHONHASHSEED|PYTHONWARNINGS)$"
)
# Projects read these too, but they tell of the login or of the console.
_OF_THE_LOGIN = re.compile(
    r"(_|USER|LOGNAME|HOSTNAME|HOST|TERM|SHLVL|LANG|LANGUAGE|COLUMNS|LINES|TZ|DISPLAY)$"
    r"|(CONSOLE|LC|SSH|XDG|SLURM)_|.*_VISIBLE_DEVICES$"
)
_WORD = re.compile(r"[\w.,:+-]{1,30}")
_FLAG = re.compile(r"\d{1,4}|true|false|yes|no|on|off", re.IGNORECASE)


def switches_in(env: Mapping[str, str], git: Git, commit: str) -> dict[str, str]:
    """Those of the frameworks, and those that the project's Python names in quotes.

    The summary is published. So one of the latter needs a value that is a flag, or a word that
    the project has in quotes too.
    """
    env = {name: env[name] for name in sorted(env) if not is_secret_name(name)}
    shown = {n: v for n, v in env.items() if _OF_FRAMEWORKS.match(n) and _is_public(n, v)}
    shown |= {name: value for name, value in env.items() if name.startswith("PYTORCH_TEST")}
    others = {
        name: value
        for name, value in env.items()
        if name not in shown and _WORD.fullmatch(value) and not _OF_THE_LOGIN.match(name)
    }
    read = {name: others[name] for name in sorted(_quoted(others, git, commit))}
    words = {value for value in read.values() if not _FLAG.fullmatch(value)}
    private = words - _quoted(words, git, commit)
    return shown | {name: value for name, value in read.items() if value not in private}


def _is_public(name: str, value: str) -> bool:
    """A project's own options for pytest may take any value."""
    has_values = name == "PYTEST_ADDOPTS" and "=" in value
    return not ("/" in value or has_values or secrets_in_command(value))


def _quoted(words: Iterable[str], git: Git, commit: str) -> set[str]:
    choices = "|".join(re.sub(r"\W", r"[\g<0>]", word) for word in words if _WORD.fullmatch(word))
    if not choices:
        return set()
    search = ["grep", "-ohIE", "-f", "-", commit, "--", "*.py"]  # `ps` would show an argument
    pattern = f"[\"']({choices})[\"']\n".encode()
    found = git.execute(*search, stdin=pattern, env={"GIT_LITERAL_PATHSPECS": "0"}).output
    return {line[1:-1] for line in os.fsdecode(found).splitlines()}
