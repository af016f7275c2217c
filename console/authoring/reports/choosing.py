"""Joins the claims that are about one test, and chooses the tests that a draft gets."""

import functools
import re
import string
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from console.authoring.known_tests import KnownTests
from console.authoring.reports.claims import Claim, Said
from console.authoring.reports.errors import Error
from console.authoring.reports.launches import Launch
from console.authoring.reports.locating import GENERATED, Located, locate
from console.model.test_ids import without_device

_HINTS = (Said.FAILS, Said.NAMED, Said.IN_TRACEBACK, Said.TICKED)  # the strongest first


@dataclass(eq=False)
class Test:
    """With every place at which the report names it, in any spelling."""

    located: Located
    keywords: str
    claims: list[Claim] = field(default_factory=list)
    error: Error | None = None
    launch: Launch | None = None
    is_template: bool = False  # it stood aside for its cases

    @property
    def name(self) -> str:
        return self.keywords or self.located.mention.name or self.located.entry

    @property
    def said(self) -> Said:
        return min(claim.said for claim in self.claims)

    @property
    def env(self) -> dict[str, str]:
        return {name: value for claim in self.claims for name, value in claim.env.items()}

    @property
    def is_narrow(self) -> bool:
        """As opposed to a whole file or class."""
        return bool(self.located.mention.function or self.keywords)

    @property
    def is_failing(self) -> bool:
        """A person who says so of a file mostly means some test in it."""
        if self.said is Said.FAILS:
            return self.is_narrow
        return self.said in (Said.FAILED, Said.LISTED)


def gather(claims: list[Claim], paths: set[str], known: KnownTests) -> list[Test]:
    """In the order of their first mention. The fullest spellings take in the others."""
    in_report = {file for path in paths for file in known.files_like(path)[0]}
    find = functools.cache(lambda mention: locate(mention, known, in_report))

    def vagueness(claim: Claim) -> tuple[bool, ...]:
        mention, files = find(claim.mention)
        is_unharmed = claim.said > Said.FAILS  # a traceback belongs to the namesake that failed
        return not files, not mention.classes, not mention.is_whole, not mention.path, is_unharmed

    claims = [
        claim
        for claim in sorted(claims, key=lambda claim: claim.line)
        if not claim.mention.may_be_assignment
        or claim.said is Said.FAILED
        or find(claim.mention).files
    ]

    namesakes: dict[tuple[str, str], list[Test]] = defaultdict(list)
    test_of = {}
    for claim in sorted(claims, key=vagueness):
        located = find(claim.mention)
        mention = located.mention
        owner = f"{mention.path.rpartition('/')[2]}::{mention.class_name}"
        alike = namesakes[mention.name or owner, claim.keywords]
        same = [test for test in alike if test.located.mention.classes == mention.classes]
        others = [] if claim.is_exact and not mention.classes else alike
        test = next((test for test in same + others if _may_be(test.located, located)), None)
        if test is None:
            alike.append(test := Test(located, claim.keywords))
        elif narrower := test.located.files & located.files:
            test.located = test.located._replace(files=narrower)
        test.claims.append(claim)
        test_of[claim] = test
    return list(dict.fromkeys(test_of[claim] for claim in claims))


def _may_be(known: Located, new: Located) -> bool:
    """For two of one name: whether nothing that both spell out tells them apart."""
    first, other = known.mention, new.mention
    if first.classes and other.classes and first.class_name != other.class_name:
        return other.class_name == without_device(first.class_name)
    if not (first.path and other.is_whole):
        return True
    if known.files and new.files:
        return not known.files.isdisjoint(new.files)
    shorter, longer = sorted((first.path.lstrip("./"), other.path.lstrip("./")), key=len)
    return f"/{longer}".endswith(f"/{shorter}") or bool(known.files and other.classes)


def without_cut_name(named: list[Test], lines: list[str], known: KnownTests) -> list[Test]:
    """A paste may end in the middle of one."""
    last = named[-1] if named else None
    if last is None or not last.located.mention.function or len(last.claims) > 1:
        return named
    is_at_the_end = "".join(lines[last.claims[0].line :]).endswith(last.name)
    longer = re.compile(re.escape(last.name) + "[A-Za-z]")  # a number may well go on
    is_a_start = any(longer.match(test.name) for test in named)
    is_cut = is_at_the_end and (is_a_start or last.name.endswith("_"))
    return named[:-1] if is_cut and not known.files_that_define(last.name) else named


def choose(named: list[Test], known: KnownTests, has_reproducer: bool) -> list[Test]:
    """The repository's failing tests, or else those that a runner failed, or else a guess."""
    narrow = [test for test in named if test.is_narrow]
    files = [test for test in named if test.located.files & known.test_files and not test.is_narrow]
    failing = [test for test in narrow if test.is_failing]
    failing_files = [test for test in files if test.is_failing]
    chosen = [test for test in failing if test.located.files]
    if not (chosen or failing_files or has_reproducer):
        has_a_result = any(test.said is Said.FAILED for test in failing)
        chosen = failing if has_a_result else _best_guess(named, files)
    chosen = _without_templates(chosen, narrow, known)
    covered = {(path, "") for test in chosen for path in test.located.files}
    covered.update(*map(_classes_of, chosen))
    return chosen + [test for test in failing_files if covered.isdisjoint(_classes_of(test))]


def _classes_of(test: Test) -> set[tuple[str, str]]:
    return {(path, test.located.mention.class_name) for path in test.located.files}


def _best_guess(named: list[Test], files: list[Test]) -> list[Test]:
    """A test comes before a file, and what the repository has before what it lacks."""
    doubts: dict[Test, tuple[int, ...]] = {}
    for test in named:
        is_ours = bool(test.located.files) if test.is_narrow else test in files
        if is_ours and test.said in _HINTS and (test.is_narrow or test.said is not Said.TICKED):
            doubts[test] = (0, not test.is_narrow, _HINTS.index(test.said))
        elif test.is_failing and (test.is_narrow or "test" in test.name.lower()):
            doubts[test] = (0, not test.is_narrow, len(_HINTS))
        elif test.is_narrow and test.said in (Said.NAMED, Said.IN_TRACEBACK):
            doubts[test] = (1,)  # it may be no test at all
    least = min(doubts.values(), default=None)
    return [test for test in doubts if doubts[test] == least]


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
        template.is_template = True
        for test in own:
            for claim in template.claims:
                errors = claim.errors if len(own) == 1 else []
                test.claims.append(replace(claim, said=test.said, errors=errors))
    return [test for test in chosen if not test.is_template]


def _template_names(test: Test, known: KnownTests) -> Iterable[str]:
    mention = test.located.mention
    if mention.parameters:
        yield mention.function
    name = mention.function
    if name[-1:].isdigit() and not known.files_that_define(name):  # absl numbers its cases so
        yield from filter(known.files_that_define, [name.rstrip(string.digits)])
    while "_" in (name := name.rpartition("_")[0]):
        if known.files_that_define(name):
            if not known.files_that_define(mention.function):
                yield name
        elif GENERATED.search(mention.function, len(name)):
            yield name
