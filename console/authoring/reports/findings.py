"""Weighs all that a report says, and gives its failing tests, its reproducers and the rest."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from console.authoring.known_tests import KnownTests
from console.authoring.reports.errors import Error, agreed_error
from console.authoring.reports.junit import with_junit_as_log
from console.authoring.reports.lines import clean_lines
from console.authoring.reports.locating import GENERATED, Located, locate
from console.authoring.reports.reader import ReportReader, Sighting
from console.authoring.reports.scripts import Reproducer, find_reproducers
from console.authoring.reports.verdicts import Said
from console.base.text import listed
from console.model.test_ids import without_device

MAX_NAMES = 8
_WHY_LEFT_OUT = {
    Said.STRUCK_OUT: "struck out",
    Said.TICKED: "ticked off",
    Said.PASSED: "shown as passing or skipped",
    Said.NO_RESULT: "listed with no result",
    Said.NAMED: "not said to fail",
}
_FAILING = (Said.FAILED, Said.FAILS, Said.LISTED)


@dataclass(eq=False)
class Test:
    """With every place at which the report names it, in any spelling."""

    located: Located
    sightings: list[Sighting] = field(default_factory=list)
    error: Error | None = None

    @property
    def name(self) -> str:
        keywords = self.sightings[0].keywords
        return keywords or self.located.mention.name or self.located.entry

    @property
    def said(self) -> Said:
        said = {sighting.said for sighting in self.sightings}
        order = [Said.STRUCK_OUT, Said.TICKED, Said.FAILED, Said.FAILS, Said.PASSED, *Said]
        return next(one for one in order if one in said)

    @property
    def env(self) -> dict[str, str]:
        return {name: value for one in self.sightings for name, value in one.env.items()}

    @property
    def is_narrow(self) -> bool:
        """As opposed to a whole file or class."""
        return bool(self.located.mention.function or self.sightings[0].keywords)


class Findings(NamedTuple):
    tests: list[Test]
    reproducers: list[Reproducer]
    error_of_reproducers: Error | None
    remarks: list[str]  # what is left out and why, and what is in doubt


def read_report(text: str, known: KnownTests) -> Findings:
    text, remarks = with_junit_as_log(text)
    lines = clean_lines(text)
    reader = ReportReader(lines)
    named = _without_cut_name(_gather(reader, known), lines, known)
    reproducers, left_out = find_reproducers(lines, known)
    are_launched = any(one.runs_tests for one in reproducers)
    launched = [t for t in named if are_launched and any(s.is_launched for s in t.sightings)]
    others = [test for test in named if test not in launched]
    tests = _choose(others, known, has_reproducer=bool(reproducers))
    chosen = _choose_reproducers(reproducers, tests)
    _find_errors(tests, named, reader.loose_errors)
    _inherit_variables(tests, named)

    remarks += _on_tests(tests, others, known) + left_out
    if rest := [f"`{one.name}`" for one in reproducers if one not in chosen]:
        remarks.append(f"Left out, since it is not called the reproducer: {_some(rest)}.")
    errors = [error for test in named for one in test.sightings for error in one.errors]
    errors += [error for _, error in reader.loose_errors]
    error = _only_error(errors) if len(chosen) == 1 and not tests else None
    return Findings(tests, chosen, error, remarks)


def _gather(reader: ReportReader, known: KnownTests) -> list[Test]:
    """In the order of their first mention. The fullest spellings claim the others."""
    in_report = {file for path in reader.paths for file in known.files_like(path)[0]}
    find = functools.cache(lambda mention: locate(mention, known, in_report))
    places = [(one, find(one.mention)) for one in reader.sightings]

    def vagueness(place: tuple[Sighting, Located]) -> tuple[bool, ...]:
        mention = place[1].mention
        return not place[1].files, not mention.classes, not mention.is_whole, not mention.path

    namesakes: dict[tuple[str, str], list[Test]] = defaultdict(list)
    for sighting, located in sorted(places, key=vagueness):
        mention = located.mention
        owner = f"{mention.path.rpartition('/')[2]}::{mention.class_name}"
        alike = namesakes[mention.name or owner, sighting.keywords]
        same = [test for test in alike if test.located.mention.classes == mention.classes]
        others = [] if sighting.is_exact and not mention.classes else alike
        test = next((test for test in same + others if _may_be(test.located, located)), None)
        if test is None:
            alike.append(test := Test(located))
        elif narrower := test.located.files & located.files:
            test.located = test.located._replace(files=narrower)
        test.sightings.append(sighting)
    tests = [test for alike in namesakes.values() for test in alike]
    return sorted(tests, key=lambda test: min(sighting.line for sighting in test.sightings))


def _may_be(known: Located, new: Located) -> bool:
    """For two of one name: whether nothing that both spell out tells them apart."""
    one, other = known.mention, new.mention
    if one.classes and other.classes and one.class_name != other.class_name:
        return other.class_name == without_device(one.class_name)
    if not (one.path and other.is_whole):
        return True
    if known.files and new.files:
        return not known.files.isdisjoint(new.files)
    shorter, longer = sorted((one.path.lstrip("./"), other.path.lstrip("./")), key=len)
    return f"/{longer}".endswith(f"/{shorter}") or bool(known.files and other.classes)


def _without_cut_name(named: list[Test], lines: list[str], known: KnownTests) -> list[Test]:
    """A paste may end in the middle of one."""
    last = named[-1] if named else None
    if last is None or not last.located.mention.function or len(last.sightings) > 1:
        return named
    is_at_the_end = "".join(lines[last.sightings[0].line :]).endswith(last.name)
    longer = re.compile(re.escape(last.name) + "[A-Za-z]")  # a number may well go on
    is_a_start = any(longer.match(test.name) for test in named)
    is_cut = is_at_the_end and (is_a_start or last.name.endswith("_"))
    return named[:-1] if is_cut and not known.files_that_define(last.name) else named


def _choose(named: list[Test], known: KnownTests, has_reproducer: bool) -> list[Test]:
    """Takes the first of several ranks that has any test. Those of the repository come first."""
    narrow = [test for test in named if test.is_narrow]
    files = [test for test in named if test.located.files & known.test_files and not test.is_narrow]
    failed_files = [test for test in files if test.said in (Said.FAILED, Said.LISTED)]

    def tests(*said: Said, are_known: bool) -> list[Test]:
        return [t for t in narrow if t.said in said and bool(t.located.files) == are_known]

    ranks = [tests(*_FAILING, are_known=True)]
    if not (has_reproducer or failed_files):
        ranks += [
            tests(Said.FAILED, are_known=False),
            *(tests(said, are_known=True) for said in (Said.NAMED, Said.IN_TRACEBACK, Said.TICKED)),
            tests(*_FAILING, are_known=False),
            [test for test in files if test.said is Said.FAILS],
            [test for test in files if test.said is Said.NAMED],
            [t for t in named if t.said in (Said.FAILED, Said.LISTED) and "test" in t.name.lower()],
            tests(Said.NAMED, Said.IN_TRACEBACK, are_known=False),
        ]
    chosen = next(filter(None, ranks), [])
    if not any(test.located.files for test in chosen) and any(ranks[:2]):
        chosen = tests(*_FAILING, are_known=False)  # none is known, so none is preferred
    chosen = _without_templates(chosen, narrow, known)
    covered = {
        (path, owner)
        for test in chosen
        for path in test.located.files
        for owner in ("", test.located.mention.class_name)
    }
    return chosen + [
        test
        for test in failed_files
        if not any(
            (path, test.located.mention.class_name) in covered for path in test.located.files
        )
    ]


def _without_templates(chosen: list[Test], named: list[Test], known: KnownTests) -> list[Test]:
    """`test_x` stands aside for `test_x[a]` or `test_x_cuda`, and hands over what it was told."""
    templates: dict[str, list[Test]] = defaultdict(list)
    for test in named:
        if not (test.located.mention.parameters or test.said in (Said.FAILED, Said.STRUCK_OUT)):
            templates[test.located.mention.function].append(test)
    cases: dict[Test, list[Test]] = defaultdict(list)
    for test in chosen:
        for name in _template_names(test, known):
            for template in templates.get(name, ()):
                if _may_be(test.located, template.located):
                    cases[template].append(test)
    for template, own in cases.items():
        for test in own:
            said = test.said
            for one in template.sightings:
                errors = one.errors if len(own) == 1 else []
                test.sightings.append(Sighting(one.mention, said, one.line, errors, one.env))
        template.sightings = [
            Sighting(one.mention, Said.IN_SOURCE, one.line, one.errors if len(own) > 1 else [])
            for one in template.sightings
        ]
    return [test for test in chosen if test not in cases]


def _template_names(test: Test, known: KnownTests) -> Iterable[str]:
    mention = test.located.mention
    if mention.parameters:
        yield mention.function
    name = mention.function
    while "_" in (name := name.rpartition("_")[0]):
        are_two = known.files_that_define(name) and known.files_that_define(mention.function)
        if GENERATED.search(mention.function, len(name)) and not are_two:
            yield name


def _choose_reproducers(found: list[Reproducer], tests: list[Test]) -> list[Reproducer]:
    """Another script may be a way around the bug, and another command may only set up."""
    sure = [one for one in found if one.is_labelled or one.runs_tests]
    return sure or ([] if tests else found[:1])


def _find_errors(tests: list[Test], named: list[Test], loose: list[tuple[int, Error]]) -> None:
    """An error that stands by itself goes to a test only where the report allows no other way."""
    for test in tests:
        if own := [error for sighting in test.sightings for error in sighting.errors]:
            test.error = agreed_error(own)
    if any(sighting.errors for test in named for sighting in test.sightings) or not loose:
        return
    chosen = set(tests)
    rivals = [
        t for t in named if t.is_narrow and t.said in (*_FAILING, Said.STRUCK_OUT, Said.TICKED)
    ]
    places = [(one.line, test) for test in {*rivals, *tests} for one in test.sightings]
    if by_turns := _errors_by_turns(places, loose):
        for test in chosen & by_turns.keys():
            test.error = by_turns[test]
    elif any(rival.said in (Said.STRUCK_OUT, Said.TICKED) for rival in set(rivals) - chosen):
        return  # it may be that test's
    elif error := _only_error([error for _, error in loose]):
        for test in tests:
            test.error = error


def _inherit_variables(tests: list[Test], named: list[Test]) -> None:
    """From the command that ran a test's whole file, if the report has just one."""
    commands = [(t.located.files, s.env) for t in named if not t.is_narrow for s in t.sightings]
    commands = [(files, env) for files, env in commands if env]
    for test in tests:
        envs = [env for files, env in commands if files & test.located.files]
        if envs and not test.env and all(env == envs[0] for env in envs):
            test.sightings[0].env = envs[0]


def _only_error(errors: list[Error]) -> Error | None:
    error = agreed_error(errors) if errors else None
    is_a_blend = error and error.is_in_prose and not all(one.is_in_prose for one in errors)
    return None if is_a_blend else error


def _errors_by_turns(
    places: list[tuple[int, Test]], loose: list[tuple[int, Error]]
) -> dict[Test, Error]:
    """Where tests and errors take turns from first to last, each error has its own tests."""
    groups: list[list[Test]] = []
    errors = []
    order = ""
    by_line: list[tuple[int, Test | Error]] = [*places, *loose]
    for _, what in sorted(by_line, key=lambda one: one[0]):
        if isinstance(what, Error):
            errors.append(what)
            order += "E"
        elif order.endswith("T"):
            groups[-1].append(what)
        else:
            groups.append([what])
            order += "T"
    is_each_once = sum(len(set(group)) for group in groups) == len({test for _, test in places})
    if order not in ("TE" * len(errors), "ET" * len(errors)) or not is_each_once:
        return {}
    return {test: error for group, error in zip(groups, errors, strict=True) for test in group}


def _on_tests(chosen: list[Test], named: list[Test], known: KnownTests) -> list[str]:
    remarks = []
    taken = set(chosen)
    files = {path for test in named if test.is_narrow for path in test.located.files}
    if known.test_files and (unknown := [t for t in chosen if not t.located.files]):
        remarks.append(
            f"This repository does not seem to have {_names(unknown)}. Check `repo` and `base`."
        )
    if vague := [test for test in chosen if len(test.located.files) > 1]:
        remarks.append(f"Several files may hold {_names(vague)}. Give a path to choose one.")
    by_reason: dict[str, list[Test]] = defaultdict(list)
    for test in named:
        is_failing = test.said in (_FAILING if test.is_narrow else (Said.FAILED, Said.LISTED))
        is_another_file = (test.located.files & known.test_files) - files
        if test in taken or not (test.is_narrow or is_failing or is_another_file):
            continue
        if is_failing and not test.located.files:
            by_reason["not in this repository"].append(test)
        elif test.said in _WHY_LEFT_OUT and (test.located.files or test.said is not Said.NAMED):
            by_reason[_WHY_LEFT_OUT[test.said]].append(test)
    return remarks + [f"Left out, as {why}: {_names(tests)}." for why, tests in by_reason.items()]


def _names(tests: list[Test]) -> str:
    return _some([f"`{test.name}`" for test in tests])


def _some(names: list[str]) -> str:
    return listed(names, MAX_NAMES)
