"""What the command line changes about a recipe's hosts and questions."""

import re
from collections.abc import Collection

from console.model.job import ranks_named_in
from console.model.requirements import with_more_lines
from console.model.values import BUDGET
from console.recipe.checker import Table
from console.recipe.model import Options

DEFAULT_BUDGET = "3m"  # in `verify`, and in a draft
_LAUNCHERS = r"\b(torchrun|torch\.distributed\.(run|launch)|mpirun|mpiexec)\b"


def override_host(settings: Table, options: Options) -> None:
    settings["env"] |= options.env
    settings["packages"] = with_more_lines(settings["packages"], options.packages)
    if options.args:
        settings["args"] = [*settings.get("args", []), *options.args]
    if options.python:
        settings["python"] = options.python


def override_question(values: Table, keys: Collection[str], options: Options) -> None:
    """`keys` are those that its kind takes."""
    if "env" in values:
        values["env"] = {name: options.env.get(name, text) for name, text in values["env"].items()}
    if options.sanitizer and "sanitizer" in keys:
        values["sanitizer"] = options.sanitizer
    starts_its_own_ranks = re.search(_LAUNCHERS, values.get("command", ""))
    if (options.ranks or options.launcher) and "ranks" in keys and not starts_its_own_ranks:
        values.pop("launcher" if options.ranks else "ranks", None)
        values |= {"ranks": options.ranks} if options.ranks else {"launcher": options.launcher}
        if count := ranks_named_in(options.launcher):  # no flag gives `gpus`
            values.setdefault("gpus", count)
    if options.budget is not None and "budget" in keys:
        values["budget"] = options.budget
    elif options.is_verify and "budget" in keys:
        values.setdefault("budget", BUDGET.read(DEFAULT_BUDGET))
