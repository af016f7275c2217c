"""Turns a recipe's TOML into a Recipe, or lists all that is wrong with it."""

import os
from pathlib import Path
from typing import Any

from console.base.codec import from_data, to_data
from console.base.secrets import Secrets
from console.errors import ConsoleError, suggest
from console.model.job import Question
from console.model.masking import masked_test
from console.model.requirements import normal_name, package_of
from console.model.vocabulary import Find
from console.questions.kind import QuestionKind
from console.questions.sweep import Sweep
from console.questions.table import KINDS, kind_of
from console.recipe import keys
from console.recipe.checker import Checker, ListedTable, Table, listed_tables, parse_file
from console.recipe.hosts import HostSettings
from console.recipe.model import AS_WRITTEN, Options, PatchSpec, Recipe
from console.recipe.overrides import override_question
from console.recipe.patches import names_a_patch, read_patches
from console.recipe.project import Project, ProjectFile, project_of
from console.recipe.secrets import masking_errors, secrets_in
from console.recipe.variants import Variants
from console.trees.settings import PROJECT_FILE

_ADVICE_BY_SUFFIX = {
    ".zip": "Repeat a bundle with `console rerun {}`.",
    ".log": "Draft one with `console init {}`.",
}
_NO_HOSTS = "hosts is empty. Name a host, or leave the key out."


def load_recipe(path: Path, options: Options = AS_WRITTEN) -> Recipe:
    if advice := _ADVICE_BY_SUFFIX.get(path.suffix):
        raise ConsoleError(f"{path} is not a recipe. {advice.format(path)}")
    if path.name == PROJECT_FILE:
        raise ConsoleError(f"{path} is not a recipe. Recipes and `console verify` inherit from it.")
    return read_recipe(parse_file(path), path.absolute().parent, options, path)


def read_recipe(
    data: Table,
    anchor: Path,
    options: Options,
    path: Path | None = None,
    project_file: ProjectFile | None = None,
) -> Recipe:
    """`project_file` stands in place of the one in the work tree."""
    checker = Checker(str(path or "the command line"))
    project = Project(project_file or project_of(data, anchor), checker)
    top = checker.table("", data, keys.TOP, sections=["run", "host", *keys.LISTS])
    if "repo" in top and "folder" in top:
        checker.complain("", "give repo or folder, not both.")
    for file in top.get("base_patches", []):
        checker.require_file("base_patches", anchor / os.path.expanduser(file))

    settings = HostSettings(checker, data, anchor, project, options)
    listed_hosts = (project.top | top).get("hosts", ["local"])
    if not listed_hosts:
        (checker if "hosts" in top else project.checker).complain("", _NO_HOSTS)
    if "hosts" in project.top and not ("hosts" in top or options.hosts):
        project.take("hosts")
    known_hosts = [*listed_hosts, *project.top.get("hosts", []), *settings.names, *options.hosts]
    hosts = [settings.host(name) for name in dict.fromkeys(options.hosts or listed_hosts)]
    variants = Variants(checker, data, anchor, project, options)
    with_variants = [each for host in hosts for each in variants.of(host)]

    patch_tables = listed_tables(checker, anchor, "patch", data.get("patch", []))
    patch_tables += listed_tables(checker, anchor, "patch", options.candidates)
    patches = read_patches(checker, patch_tables, is_folder="folder" in top)

    questions: dict[str, Question] = {}
    for kind in KINDS.values():
        tables = listed_tables(checker, anchor, kind.name, data.get(kind.name, []))
        for table in project.added_to(tables, kind.name) if patches else tables:
            table.runs_option = options.runs
            override_question(table.values, kind.keys, options)
            _check_names(table, patches, known_hosts)
            question = _read_question(kind, table, questions)
            questions[question.key] = question._replace(timeout=options.timeout or question.timeout)
    if not questions:
        checker.complain(
            "",
            "there is nothing to run. Add an [[item]], a [[sweep]], a [[measure]] or a [[check]].",
        )
    bisected = {(q.worked_at, q.broken_at) for q in questions.values() if q.bisected_package}
    for package in {normal_name(q.bisected_package) for q in questions.values()} - {""}:
        pinning = [v.name for v in variants.chosen if package in map(package_of, v.packages)]
        if pinning and len(variants.chosen) > 1:
            checker.complain(
                "",
                f"the search takes the place of the {package} that the variant {pinning[0]!r} asks "
                "for, so variants would repeat it. Choose one with --variant.",
            )
    if len(bisected) > 1:
        checker.complain("", "its items bisect different releases. Give each a recipe of its own.")
    secrets = secrets_in(
        [data, project.file.data, {"launcher": options.launcher}, *map(to_data, hosts)]
    )
    named = [
        (question.name, _with_masked_name(question, secrets)) for question in questions.values()
    ]
    names = [question.name for _, question in named]
    options = options._replace(items=[_name_of(item, named) for item in options.items])
    _check_options(checker, options, names, patches)
    with masking_errors(secrets):
        checker.finish()

    return Recipe(
        path=path.absolute() if path else None,
        anchor=anchor,
        data=data,
        options=options,
        title=top.get("title", path.stem if path else names[0]),
        issue=top.get("issue", ""),
        notes=top.get("notes", ""),
        repo=top.get("repo", ""),
        folder=top.get("folder", ""),
        base=options.base or top.get("base", ""),
        base_patches=top.get("base_patches", []),
        hosts=with_variants,
        plain_hosts=hosts,
        variants=variants.all,
        patches=patches,
        questions=[question for _, question in named if _is_chosen(question, options)],
        numbering=[question.key for _, question in named],
        secrets=secrets,
        project=project.file,
        inherited=project.taken,
    )


def _is_chosen(question: Question, options: Options) -> bool:
    needs_a_sweep = question.kind == Sweep.name or question.find is Find.NEWLY_PASSING
    if options.no_sweep and needs_a_sweep:
        return False
    return not options.items or question.name in options.items


def _check_names(table: ListedTable, patches: list[PatchSpec], host_names: list[str]) -> None:
    for name in table.values.get("patches", []):
        if not names_a_patch(name, patches):
            advice = suggest(name, [patch.name for patch in patches])
            table.complain(f"patches names no patch {name!r}. {advice}")
    for name in table.values.get("hosts", []):
        if name not in host_names:
            table.complain(f"hosts names no host {name!r}. {suggest(name, host_names)}")
    if table.values.get("hosts") == []:
        table.complain(_NO_HOSTS)


def _read_question(
    kind: QuestionKind[Any], table: ListedTable, earlier: dict[str, Question]
) -> Question:
    default_name = kind.read(table) or table.where
    # A question is stored under the recipe's own keys.
    question = from_data(Question, {"kind": kind.name, "name": default_name, **table.values})
    if question.key not in earlier:
        return question
    if "name" in table.values:
        table.complain(f"another {kind.name} is named {question.name!r}.")
        return question
    return question._replace(name=f"{default_name} ({table.number})")


def _check_options(
    checker: Checker, options: Options, question_names: list[str], patches: list[PatchSpec]
) -> None:
    for name in options.items:
        if name not in question_names:
            what = f"named or numbered {name}" if name.isdecimal() else f"named {name!r}"
            checker.complain("--item", f"nothing is {what}. {suggest(name, question_names)}")
    for name in options.patches:
        if not names_a_patch(name, patches):
            advice = suggest(name, [patch.name for patch in patches])
            checker.complain("--patch", f"nothing is named {name!r}. {advice}")


def _with_masked_name(question: Question, secrets: Secrets) -> Question:
    """The name may be its command. It is the question's key, and so is masked only here."""
    if question.name in question.tests:
        return question._replace(name=masked_test(question.name, secrets))
    return question._replace(name=secrets.mask_exactly(question.name))


def _name_of(choice: str, named: list[tuple[str, Question]]) -> str:
    """What `--item` chooses: a name as it is written, or else an item's number in the summary."""
    items = [question for _, question in named if kind_of(question).is_about_a_bug]
    names = {str(number): question.name for number, question in enumerate(items, 1)}
    names |= {written: question.name for written, question in named}
    return names.get(choice, choice)
