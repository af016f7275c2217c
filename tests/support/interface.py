"""What programs and recipes can depend on, as data that can be compared with a release's."""

import click

from console.cli.main import console


def commands():
    def describe(parameter):
        facts = {"required": parameter.required, "values": parameter.nargs}
        if isinstance(parameter, click.Option):
            facts |= {"flag": parameter.is_flag, "repeatable": parameter.multiple}
        if isinstance(parameter.default, str | int | float):
            facts["default"] = parameter.default
        if isinstance(parameter.type, click.Choice):
            facts["choices"] = dict.fromkeys(parameter.type.choices, True)
        return facts

    def parameters(command):
        arguments = [p for p in command.params if isinstance(p, click.Argument)]
        options = [p for p in command.params if isinstance(p, click.Option)]
        by_position = {f"argument {n}": describe(p) for n, p in enumerate(arguments, 1)}
        return by_position | {flag: describe(p) for p in options for flag in p.opts}

    return {
        name: parameters(command) for name, command in {"": console, **console.commands}.items()
    }


def like(actual, released):
    """`actual` less the keys that were added since the release, at any depth."""
    if isinstance(actual, dict) and isinstance(released, dict):
        return {key: like(value, released[key]) for key, value in actual.items() if key in released}
    if isinstance(actual, list) and isinstance(released, list) and len(actual) == len(released):
        return [like(*pair) for pair in zip(actual, released, strict=True)]
    return actual
