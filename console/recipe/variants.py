"""The `[[variant]]` tables, and what each makes of a host's settings."""

import itertools
import os
from pathlib import Path

from console.base.codec import from_data
from console.errors import suggest
from console.model.job import Host, Variant
from console.model.requirements import package_of, with_more_lines
from console.recipe.checker import Checker, ListedTable, Table, listed_tables
from console.recipe.model import Options
from console.recipe.project import Project


class Variants:
    """A recipe's own stand in place of the project's, as its `hosts` do."""

    def __init__(
        self, checker: Checker, recipe: Table, anchor: Path, project: Project, options: Options
    ) -> None:
        self._checker = checker
        self._options = options
        tables = listed_tables(checker, anchor, "variant", recipe.get("variant", []))
        own, inherited = _read(tables), _read(project.variants)
        self._anchor = anchor if "variant" in recipe else project.root
        self.all = own if "variant" in recipe else inherited
        self.chosen = [v for v in self.all if v.name in options.variants or not options.variants]
        for variant in () if "variant" in recipe else self.chosen:
            project.take(f"[[variant]] {variant.name}")
        names = [variant.name for variant in self.all]
        for name in (name for name in options.variants if name not in names):
            advice = suggest(name, names) if names else "There is no [[variant]]. Add one."
            checker.complain("--variant", f"nothing is named {name!r}. {advice}")
        self._refuse_flags_that_make_two_alike()

    def of(self, host: Host) -> list[Host]:
        """The host with each chosen variant, or as it is if there are none."""
        return [self._with(host, variant) for variant in self.chosen] or [host]

    def _with(self, host: Host, written: Variant) -> Host:
        """The host has the flags already, and they stay the strongest."""
        variant = in_effect(written, self._options)
        if host.builds_in_checkout and (variant.python or variant.packages):
            self._checker.complain(
                f"[host.{host.name}]",
                f"its checkout has one build, which the variant {variant.name!r} cannot have with "
                "another python or other packages. Leave checkout out, and each gets its own.",
            )
        python = variant.python
        if "/" in python and host.machine.shares_our_python:
            python = str(self._anchor / os.path.expanduser(python))
        environment = host.environment
        before_flags = len(host.args) - len(self._options.args)
        return host._replace(
            variant=variant,
            args=[*host.args[:before_flags], *variant.args, *host.args[before_flags:]],
        ).with_environment(
            python=python or environment.python,
            packages=with_more_lines(environment.packages, variant.packages),
            env=environment.env | ({} if host.builds_in_checkout else variant.env),
        )

    def _refuse_flags_that_make_two_alike(self) -> None:
        """The summary would show two results, where one thing was tried."""
        options = self._options
        for pair in itertools.combinations(self.chosen, 2):
            left = [in_effect(variant, options) for variant in pair]
            if are_alike(*left) and not are_alike(*pair):
                flags = dict.fromkeys(f for v in pair for f in flags_that_override(v, options))
                self._checker.complain(
                    " and ".join(flags),
                    f"with that, the variants {pair[0].name!r} and {pair[1].name!r} are the same. "
                    "Leave it out, or choose one with --variant.",
                )
                return


def _read(tables: list[ListedTable]) -> list[Variant]:
    variants: dict[str, Variant] = {}
    for table in tables:
        name = table.values.get("name")
        if "name" not in table.written:
            table.complain('give name, as in name = "old".')
        elif name in variants:
            table.complain(f"another variant is named {name!r}. Rename one.")
        elif name:
            variants[name] = from_data(Variant, table.values)
    return list(variants.values())


def in_effect(variant: Variant, options: Options) -> Variant:
    """Less what flags replace."""
    given = set(map(package_of, options.packages)) - {""}
    return variant._replace(
        python="" if options.python else variant.python,
        packages=[line for line in variant.packages if package_of(line) not in given],
        env={name: value for name, value in variant.env.items() if name not in options.env},
    )


def flags_that_override(variant: Variant, options: Options) -> list[str]:
    left = in_effect(variant, options)
    flags = {
        "--python": left.python != variant.python,
        "--with": left.packages != variant.packages,
        "--env": left.env != variant.env,
    }
    return [flag for flag, overrides in flags.items() if overrides]


def are_alike(one: Variant, other: Variant) -> bool:
    return one._replace(name=other.name) == other
