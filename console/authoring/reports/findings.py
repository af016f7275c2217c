"""What a report comes to: its failing tests with their errors, its reproducers, and remarks."""

import itertools
import re
from collections import defaultdict
from typing import NamedTuple

from console.authoring.known_tests import KnownTests
from console.authoring.reports.choosing import Test, choose, gather, without_cut_name
from console.authoring.reports.claims import Said
from console.authoring.reports.cleaning import clean_lines
from console.authoring.reports.errors import Error, agreed_error
from console.authoring.reports.junit import read_junit
from console.authoring.reports.launches import Launch
from console.authoring.reports.reader import read_text
from console.authoring.reports.scripts import Reproducer, find_reproducers, speaks_of_gpus
from console.base.text import listed

MAX_NAMES = 8
_CRASH = re.compile(
    r"(?<!not )(?<!no )(?<!n't )(?<!without )\b(seg(mentation )?fault|core dump"
    r"|SIG(SEGV|ABRT|ILL|FPE|BUS)|crash|abort(s|ed)|hang(s|ing)?\b|deadlock|raises|throws)",
    re.IGNORECASE,
)
_WRONG_VALUE = re.compile(
    r"\b(wrong|incorrect|mismatch|inconsistent|silently|nan\b)", re.IGNORECASE
)
_SETTLED = (Said.STRUCK_OUT, Said.TICKED, Said.FAILED, Said.PASSED)  # a further pass adds nothing
_WHY_LEFT_OUT = {
    Said.STRUCK_OUT: "struck out",
    Said.TICKED: "ticked off",
    Said.PASSED: "shown as passing or skipped",
    Said.NO_RESULT: "listed with no result",
    Said.NAMED: "not said to fail",
}


class Findings(NamedTuple):
    tests: list[Test]
    reproducers: list[Reproducer]
    error_of_reproducers: Error | None
    is_of_a_crash: bool  # or of a hang, or of several errors. No one text tells it then
    uses_gpus: bool
    remarks: list[str]  # what is left out and why, and what is in doubt


def read_report(text: str, known: KnownTests) -> Findings:
    of_junit, text, remarks, unread_passes = read_junit(text)
    lines = clean_lines(text)
    of_text, paths, loose_errors, launches, passes = read_text(lines)
    claims = of_junit + of_text
    paths |= {claim.mention.path for claim in of_junit}
    named = gather(claims, paths, known)
    if late := passes.take_back({test.name for test in named if test.said not in _SETTLED}):
        named = gather(claims + late, paths, known)
    named = without_cut_name(named, lines, known)

    uses_gpus = any(map(speaks_of_gpus, lines))
    found, left_out = find_reproducers(lines, known, uses_gpus)
    others = named
    if any(reproducer.runs_tests for reproducer in found):
        others = [test for test in named if not any(claim.is_launched for claim in test.claims)]
    tests = choose(others, known, has_reproducer=bool(found))
    reproducers = _choose_reproducers(found, tests)
    errors = [error for test in named for claim in test.claims for error in claim.errors]
    for test in tests:
        test.error = agreed_error([error for claim in test.claims for error in claim.errors])
        test.launch = _launch_of(test, launches)
    if loose_errors and not errors:
        _share_out(loose_errors, tests, named)
    _inherit_variables(tests, named)

    remarks += _on_tests(tests, others, known, unread_passes + passes.count()) + left_out
    if rest := [f"`{reproducer.name}`" for reproducer in found if reproducer not in reproducers]:
        names = listed(rest, MAX_NAMES)
        remarks.append(f"Left out, since it is not called the reproducer: {names}.")
    errors += [error for _, error in loose_errors]
    error = _only_error(errors) if len(reproducers) == 1 and not tests else None
    is_of_a_crash = bool(errors and not error) or bool(
        reproducers and _CRASH.search(text) and not _WRONG_VALUE.search(text)
    )
    return Findings(tests, reproducers, error, is_of_a_crash, uses_gpus, remarks)


def _choose_reproducers(found: list[Reproducer], tests: list[Test]) -> list[Reproducer]:
    """Another script may be a way around the bug, and another command may only set up."""
    sure = [reproducer for reproducer in found if reproducer.is_labelled or reproducer.runs_tests]
    return sure or ([] if tests else found[:1])


def _share_out(loose: list[tuple[int, Error]], tests: list[Test], named: list[Test]) -> None:
    """An error that stands by itself goes to a test only where the report allows no other way."""
    rivals = [test for test in named if test.is_narrow and not test.is_template]
    done = {test for test in rivals if test.said in (Said.STRUCK_OUT, Said.TICKED)}
    owners = [test for test in rivals if test.is_failing or test in done]
    if by_turns := _errors_by_turns(list(dict.fromkeys(owners + tests)), loose):
        for test in tests:
            test.error = by_turns[test]
    elif done.issubset(tests):  # else it may be that of a test that is done with
        error = _only_error([error for _, error in loose])
        for test in tests:
            test.error = error


def _errors_by_turns(tests: list[Test], loose: list[tuple[int, Error]]) -> dict[Test, Error]:
    """Where tests and errors take turns from first to last, each error has its own tests."""
    places: list[tuple[int, Test | None]] = []  # None stands for an error
    places += [(claim.line, test) for test in tests for claim in test.claims]
    places += [(line, None) for line, _ in loose]
    in_order = [test for _, test in sorted(places, key=lambda place: place[0])]
    turns = [list(turn) for _, turn in itertools.groupby(in_order, key=bool)]
    of_tests = [set(filter(None, turn)) for turn in turns if turn[0]]
    is_each_once = sum(map(len, of_tests)) == len(tests)
    if not (is_each_once and len(of_tests) == len(loose) == len(turns) / 2):
        return {}
    return {test: error for turn, (_, error) in zip(of_tests, loose, strict=True) for test in turn}


def _only_error(errors: list[Error]) -> Error | None:
    error = agreed_error(errors)
    is_a_blend = error and error.is_in_prose and not all(other.is_in_prose for other in errors)
    return None if is_a_blend else error


def _inherit_variables(tests: list[Test], named: list[Test]) -> None:
    """From the command that ran a test's whole file, if the report has just one."""
    whole = [test for test in named if not test.is_narrow]
    commands = [(test.located.files, claim.env) for test in whole for claim in test.claims]
    commands = [(files, env) for files, env in commands if env]
    for test in tests:
        envs = [env for files, env in commands if files & test.located.files]
        if envs and not test.env and all(env == envs[0] for env in envs):
            test.claims[0].env = envs[0]


def _launch_of(test: Test, launches: list[Launch]) -> Launch | None:
    """Of those that run its file: one that names it, and then the one with the most ranks."""
    files = {*test.located.files, *(claim.mention.path for claim in test.claims)} - {""}
    return max(
        (launch for launch in launches if any(map(launch.runs, files or [""]))),
        key=lambda launch: (any(test.name in word for word in launch.arguments), launch.ranks),
        default=None,
    )


def _on_tests(
    chosen: list[Test], named: list[Test], known: KnownTests, unread_passes: int
) -> list[str]:
    remarks = []
    taken = {*chosen, *(test for test in named if test.is_template)}
    files = {path for test in named if test.is_narrow for path in test.located.files}
    if known.test_files and (unknown := [test for test in chosen if not test.located.files]):
        remarks.append(
            f"This repository does not seem to have {_names(unknown)}. Check the clone and `base`."
        )
    if vague := [test for test in chosen if len(test.located.files) > 1]:
        remarks.append(f"Several files may hold {_names(vague)}. Give a path to choose one.")
    by_reason: dict[str, list[Test]] = defaultdict(list)
    for test in named:
        is_another_file = (test.located.files & known.test_files) - files
        if test in taken or not (test.is_narrow or test.is_failing or is_another_file):
            continue
        if test.is_failing and not test.located.files:
            by_reason["not in this repository"].append(test)
        elif test.said in _WHY_LEFT_OUT and (test.located.files or test.said is not Said.NAMED):
            by_reason[_WHY_LEFT_OUT[test.said]].append(test)
    for why, tests in by_reason.items():
        unread = unread_passes if why == _WHY_LEFT_OUT[Said.PASSED] else 0
        remarks.append(f"Left out, as {why}: {_names(tests, unread)}.")
    return remarks


def _names(tests: list[Test], unread: int = 0) -> str:
    names = [f"`{test.name}`" for test in tests]
    return listed(names + [""] * unread, min(len(names), MAX_NAMES))
