"""The few of the project's options for pytest that the console sets."""

from typing import Any

# These would hide results, or move tests into other processes.
_NEUTRAL = {
    "maxfail": 0,
    "continue_on_collection_errors": True,
    "lf": False,
    "failedfirst": False,
    "stepwise": False,
    "stepwise_skip": False,
    "stepwise_reset": False,
    "usepdb": False,
    "trace": False,
    # pytest-xdist
    "numprocesses": 0,
    "dist": "no",
    "distload": False,
    "tx": [],
    "looponfail": False,
    # A floor that only the whole suite can meet
    "cov_fail_under": 0,
    # Other plugins
    "reruns": 0,
    "force_reruns": None,
    "testmon": False,
    "forked": False,
}


def set_options(options: Any, seed: int) -> None:
    for name, value in _NEUTRAL.items():
        if hasattr(options, name):
            setattr(options, name, value)
    # Plugins that shuffle get one seed for all sides, unless the project has chosen one.
    if getattr(options, "randomly_seed", None) in ("default", "last"):
        options.randomly_seed = seed
    if str(getattr(options, "random_order_seed", "")).startswith("default:"):
        options.random_order_seed = f"default:{seed}"  # a bare number would turn shuffling on
