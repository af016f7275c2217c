"""Hides objects from the garbage collector, which would copy every page of a parent in each fork.

A hidden object in a cycle is never freed, and its destructor may be what crashes at the exit.
"""

import functools
import gc
import os
import sys
import weakref
from types import FunctionType

_frozen_functions: list[weakref.ref[FunctionType]] = []


def freeze(root: str) -> None:
    _frozen_functions[:] = map(weakref.ref, functions_in(root))
    # At its exit, Python frees the globals of each module that is still alive. This keeps them so.
    modules: list[object] = [*sys.modules.values()]
    modules.append(modules)
    gc.freeze()


def functions() -> list[FunctionType]:
    """All of the tree's, and some others."""
    frozen = filter(None, (reference() for reference in _frozen_functions))
    return [*frozen, *(found for found in gc.get_objects() if type(found) is FunctionType)]


def functions_in(root: str) -> list[FunctionType]:
    is_in_tree = functools.cache(lambda file: os.path.realpath(file).startswith(f"{root}/"))
    real = (function for function in functions() if function.__code__.co_filename[:1] != "<")
    return [function for function in real if is_in_tree(function.__code__.co_filename)]


def thaw(root: str) -> None:
    """Before the teardown, if the tree's code has a destructor. It makes that much slower."""
    if any(function.__name__ == "__del__" for function in functions_in(root)):
        gc.unfreeze()
