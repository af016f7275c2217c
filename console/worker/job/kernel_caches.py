"""Gives each side its own compiler caches, so that none runs a kernel that another compiled."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

_VARIABLES = (
    "TRITON_CACHE_DIR",
    "TORCHINDUCTOR_CACHE_DIR",
    "TORCH_EXTENSIONS_DIR",
    "PYTORCH_KERNEL_CACHE_PATH",
    "CUDA_CACHE_PATH",
    "CUPY_CACHE_DIR",
    "NUMBA_CACHE_DIR",
    "SYCL_CACHE_DIR",
    "MIOPEN_CUSTOM_CACHE_DIR",
    "MIOPEN_USER_DB_PATH",
    "VLLM_CACHE_ROOT",
    "FLASHINFER_WORKSPACE_BASE",
)
_ONLY_IF_SET = ("JAX_COMPILATION_CACHE_DIR",)  # setting it would turn the cache on
_FLASHINFER_DOWNLOADS = ".cache/flashinfer/cubins"


def caches_in(folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    """Makes the caches' folders, and returns the variables that point to them."""
    names = [*_VARIABLES, *(name for name in _ONLY_IF_SET if env.get(name))]
    caches = {name: str(folder / name.lower()) for name in names}
    for path in caches.values():
        os.makedirs(path, exist_ok=True)
    _keep_downloads(Path(caches["FLASHINFER_WORKSPACE_BASE"]), env)
    return caches


def _keep_downloads(workspace: Path, env: Mapping[str, str]) -> None:
    """FlashInfer keeps the kernels that it downloads beside those that it compiles."""
    users = Path(
        env.get("FLASHINFER_WORKSPACE_BASE") or env.get("HOME", "/"), _FLASHINFER_DOWNLOADS
    )
    link = workspace / _FLASHINFER_DOWNLOADS
    with contextlib.suppress(OSError):
        if users.is_dir():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(users.resolve())
