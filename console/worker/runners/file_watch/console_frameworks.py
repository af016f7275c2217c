"""Which frameworks a Python process has loaded. Like `sitecustomize.py`, it stands alone."""

from __future__ import annotations

import sys
from typing import Any

# In the order in which the summary names them.
NAMES = (
    *("torch", "triton", "torchvision", "torchaudio", "torchao", "intel_extension_for_pytorch"),
    *("vllm", "transformers", "jax", "tensorflow", "cupy", "numpy"),
)
_TORCH_BUILDS = {"cuda": "CUDA", "hip": "HIP", "xpu": "XPU"}


def version_of(name: str) -> str:
    """Such as `2.9.0+cu128 (CUDA 12.8, git 0fabc3ba44)`. Empty if it does not say."""
    version = _text(name, "__version__")
    if not version or name != "torch":
        return version
    builds = {word: _text("torch.version", key) for key, word in _TORCH_BUILDS.items()}
    facts = [f"{word} {number}" for word, number in builds.items() if number]
    if _attribute("torch.version", "debug") is True:
        facts.append("debug")
    if commit := _text("torch.version", "git_version"):
        facts.append(f"git {commit[:10]}")
    return f"{version} ({', '.join(facts)})" if facts else version


def _attribute(module: str, name: str) -> Any:
    """Not getattr: a lazy module would import something to answer."""
    try:
        return object.__getattribute__(sys.modules.get(module), "__dict__").get(name)
    except AttributeError:
        return None


def _text(module: str, name: str) -> str:
    value = _attribute(module, name)
    return str.__str__(value)[:80] if isinstance(value, str) else ""
