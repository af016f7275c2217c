"""How a reviewer who has neither the console's run nor the recipe's file can repeat it."""

import posixpath
import re
import shlex

from console.authoring.toml_writer import recipe_text
from console.base.codec import from_data, to_data
from console.base.text import one_line, plain
from console.judge.answer import Answer, Layout
from console.model import values
from console.model.job import Host, Question, Variant, launcher_words
from console.model.requirements import added_to
from console.model.settings import SweepSettings
from console.model.test_ids import covers, file_of, function_of, parse_entry, pytests_id
from console.model.vocabulary import Sanitizer
from console.questions.sweep.answer import SweepAnswer
from console.recipe import keys
from console.recipe.checker import Table
from console.recipe.overrides import override_question
from console.recipe.variants import in_effect
from console.run.store.runs import Manifest
from console.run.store.state import RunState

MAX_NAMES = 12
_SOURCE_LAYOUT = re.compile(r"src/.*\.py$")
_FRAMEWORK_VARIABLES = ("PYTORCH_", "TORCH", "TRITON_")


def plain_commands(state: RunState) -> list[str]:
    """One for each question and variant, to run in the root of a checkout."""
    answers: dict[tuple[str, str], Answer] = {}
    for answer in sorted(
        state.judgement.answers, key=lambda found: not (found.counts and found.rows())
    ):
        answers.setdefault((answer.variant, answer.question.key), answer)
    commands = []
    for variant in state.variants:
        asked = [(variant.name, key) for key in state.manifest.questions]
        own = [_command(state, answers[key]) for key in asked if key in answers]
        comment = _comment_on(variant)
        commands += [comment + command for command in dict.fromkeys(filter(None, own))]
    return commands


def _comment_on(variant: Variant) -> str:
    """What the command itself cannot say."""
    if not variant.name:
        return ""
    needs = ", ".join(settings_of(variant._replace(env={}, args=[])))
    return one_line(plain(f"# {variant.name}" + (needs and f", with {needs}"))) + "\n"


def settings_of(variant: Variant) -> list[str]:
    """For a reader. Where its Python lies is no business of theirs."""
    python = "…/" + posixpath.basename(variant.python) if "/" in variant.python else variant.python
    variables = [f"{name}={value}" for name, value in variant.env.items()]
    return list(filter(None, [python, *variant.packages, *variables, shlex.join(variant.args)]))


def arguments_for_all(manifest: Manifest) -> list[str]:
    """pytest's, from `[run]` and the command line."""
    return list(values.ARGUMENTS.read(_run_table(manifest).get("args", [])))


def tool_prefix(question: Question) -> str:
    """The other sanitizers are compiled in."""
    if question.sanitizer in (Sanitizer.VALGRIND, Sanitizer.COMPUTE_SANITIZER):
        return shlex.join([question.sanitizer, *question.sanitizer_args]) + " "
    return ""


def _command(state: RunState, answer: Answer) -> str:
    host, question = state.jobs_on(answer.lane)[0].job.host, answer.question
    variables = _variables(state, answer, host)
    assignments = "".join(f"{name}={shlex.quote(value)} " for name, value in variables.items())
    start = assignments + tool_prefix(question)
    if question.has_ranks:
        start = f"{assignments}{shlex.join(launcher_words(question))} {tool_prefix(question)}"
    if question.command:
        command = re.sub(r'("?)\$CONSOLE_PYTHON\b\1', "python", question.command.strip())
        command = command.replace('"$CONSOLE_TREE"', '"$(git rev-parse --show-toplevel)"')
        line = f"{start}bash -c {shlex.quote(command)}" if start else command
        if answer.layout is Layout.LINE:  # a check starts in the root
            return line
    else:
        targets = _targets(answer)
        if (question.tests or question.find or _is_chosen(answer)) and not targets:
            return ""
        if host.cwd != ".":
            targets = [_from_folder(target, host.cwd) for target in targets]
        # `python -m` puts the folder on the path, where an unbuilt package hides the installed.
        tests_installed = host.environment.pythonpath == [] or bool(host.environment.overlay)
        pytest = ["pytest"] if tests_installed else ["python", "-m", "pytest"]
        arguments = arguments_for_all(state.manifest)
        before_flags = len(arguments) - len(state.manifest.options.args)
        arguments[before_flags:before_flags] = host.variant.args
        line = start + shlex.join([*pytest, *arguments, *question.args, *targets])
    if host.cwd == ".":
        return line
    return f"(cd {shlex.quote(host.cwd)} && {line}" + ("\n)" if "\n" in line else ")")


def _from_folder(test: str, folder: str) -> str:
    path, separator, names = test.partition("::")
    return posixpath.relpath(f"/{path}", f"/{folder}") + separator + names


def _variables(state: RunState, answer: Answer, host: Host) -> dict[str, str]:
    """Of a host's own, only the switches. The rest is no business of a reader's."""
    variables = dict(values.VARIABLES.read(_run_table(state.manifest).get("env", {})))
    of_host = {n: v for n, v in host.environment.env.items() if n.startswith(_FRAMEWORK_VARIABLES)}
    if described := state.jobs_on(host.lane)[0].evidence.described:
        of_questions = {name for answer in state.judgement.answers for name in answer.question.env}
        for name, value in described.variables.items():
            if not (name in of_questions and name.startswith("PYTORCH_TEST")):  # that may be theirs
                of_host[name] = value
    variables |= {name: value for name, value in of_host.items() if "/" not in value}
    variables |= host.variant.env
    roots = [root for root in host.environment.pythonpath or [] if root[:1] not in "/~"]
    if host.environment.pythonpath is None and not host.environment.overlay:
        changed = [path for patch in state.manifest.patches for path in patch.code_files]
        roots = [".", "src"] if any(map(_SOURCE_LAYOUT.match, changed)) else ["."]
    if roots and (roots, host.cwd) != (["."], "."):
        variables["PYTHONPATH"] = ":".join(_from_folder(root, host.cwd) for root in roots)
    return variables | answer.question.env


def _targets(answer: Answer) -> list[str]:
    """The tests' own ids where they are few, since pytest takes no other spelling."""
    entries = answer.question.tests
    tests = [row.test for row in answer.rows()] if answer.layout is Layout.TESTS else []
    tests = tests or list(answer.all_tests())
    if _is_chosen(answer):
        return list(dict.fromkeys(map(file_of, tests)))
    are_paths = all(parse_entry(entry).path == entry for entry in entries)
    if are_paths and (answer.layout is not Layout.TESTS or not 0 < len(tests) <= MAX_NAMES):
        return entries
    if not tests:
        return [entry for entry in entries if parse_entry(entry).path == file_of(entry)]
    selecting = [entry for entry in entries if any(_selects(entry, test) for test in tests)]
    if all(any(_selects(entry, test) for entry in selecting) for test in tests):
        return selecting
    for shorten in (pytests_id, function_of):
        if len(names := dict.fromkeys(map(shorten, tests))) <= MAX_NAMES:
            return list(names)
    return list(dict.fromkeys(map(file_of, tests)))


def _is_chosen(answer: Answer) -> bool:
    """Whether a sweep has run only some of the files that its entries lead to."""
    if not isinstance(answer, SweepAnswer):
        return False
    is_related = answer.question.settings_as(SweepSettings).related
    return bool(is_related or answer.not_run or answer.not_imported)


def _selects(entry: str, test: str) -> bool:
    """As plain pytest would read it."""
    return covers(entry, test) or entry == function_of(test)


def _run_table(manifest: Manifest) -> Table:
    of_project, own = (data.get("run", {}) for data in (manifest.project_settings, manifest.recipe))
    table = dict(of_project | own)
    if env := of_project.get("env", {}) | own.get("env", {}) | manifest.options.env:
        table["env"] = env
    packages: list[str] = []
    for more in (
        of_project.get("packages"),
        own.get("packages"),
        manifest.options.packages or None,
    ):
        if more is not None:
            packages = added_to(packages, values.REQUIREMENTS.read(more))
            table["packages"] = packages
    if manifest.options.args:
        table["args"] = [*values.ARGUMENTS.read(table.get("args", [])), *manifest.options.args]
    return table


def _portable_variants(manifest: Manifest) -> list[Table]:
    """Without its Python, one could be like another. So a path is replaced, and not left out."""
    tables = []
    for table in manifest.recipe.get("variant", manifest.project_settings.get("variant", [])):
        read = {
            key: keys.VARIANT[key].type.read(value)
            for key, value in table.items()
            if key in keys.VARIANT
        }
        variant = in_effect(from_data(Variant, read), manifest.options)
        if "/" in variant.python:
            variant = variant._replace(python=f"/path/to/python/of/{variant.name}")
        tables.append(to_data(variant))
    return tables


def portable_recipe(manifest: Manifest) -> str:
    """Its base is the commit that this run had."""
    base = {} if "folder" in manifest.recipe else {"base": manifest.base}
    return recipe_text(as_recipe(manifest) | base)


def as_recipe(manifest: Manifest) -> Table:
    """With the run's flags written in, and without the author's machines and notes."""
    data = dict(manifest.recipe)
    for key in ("host", "hosts", "notes", "run"):
        data.pop(key, None)
    if not data.get("repo", "").startswith(("https://", "http://")):
        data.pop("repo", None)
    if manifest.options.base:
        data["base"] = manifest.options.base
    run = _run_table(manifest)
    data["run"] = {key: run[key] for key in run if key not in keys.OF_MACHINE}
    data["patch"] = [*data.get("patch", []), *manifest.options.candidates]
    data["variant"] = _portable_variants(manifest)
    for section in keys.LISTS:
        data[section] = [
            {key: value for key, value in table.items() if key not in ("hosts", "notes", "why")}
            for table in data.get(section, [])
        ]
        for table in data[section] if section not in ("patch", "variant") else ():
            override_question(table, keys.LISTS[section], manifest.options)
    return data
