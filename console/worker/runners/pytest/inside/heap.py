"""Hides a parent's objects from the garbage collector, which would copy every page in each fork.

A hidden object in a cycle is never freed, and its destructor may be what crashes at the exit.
"""

import functools
import gc
import os
import sys
import weakref
from types import FunctionType

LARGE_HEAP = 100_000  # objects. pytest has half of that, and torch adds twice as much

_frozen_functions: list[weakref.ref[FunctionType]] = []  # those of the tree


def freeze(root: str) -> None:
    is_in_tree = functools.cache(lambda file: os.path.realpath(file).startswith(f"{root}/"))
    for function in functions():
        file = function.__code__.co_filename
        if not file.startswith("<") and is_in_tree(file):
            _frozen_functions.append(weakref.ref(function))
    # At its exit, Python frees the globals of each module that is still alive. This keeps them so.
    modules: list[object] = [*sys.modules.values()]
    modules.append(modules)
    gc.freeze()


def functions() -> list[FunctionType]:
    """All of the tree's, and some others."""
    frozen = filter(None, (reference() for reference in _frozen_functions))
    return [*frozen, *(found for found in gc.get_objects() if type(found) is FunctionType)]


def thaw() -> None:
    """Before the teardown. A large heap stays hidden, unless the tree's code has a destructor."""
    frozen = filter(None, (reference() for reference in _frozen_functions))
    has_destructor = any(function.__name__ == "__del__" for function in frozen)
    if has_destructor or gc.get_freeze_count() < LARGE_HEAP:
        gc.unfreeze()
