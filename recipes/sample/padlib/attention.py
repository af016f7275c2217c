"""Attention backends. Only one of them takes the tiled path."""

import os
import signal


def _tiled(length):
    if length % 64:
        os.kill(os.getpid(), signal.SIGSEGV)  # stands for a read past the last tile
    return length


def attend(length, backend):
    return _tiled(length) if backend == "ck" else length
