"""What in one line may name a test: a function, with any file, module or class beside it."""

import re
from dataclasses import dataclass, replace

from console.model.test_ids import DOT

# A generated name holds values, as in `TestA_{n=4, m=2}` and `test_x_shape=(2, 3)_lr=1e-05`.
_GROUP = (
    r"\{(?:[^{}]|\{[^{}]{0,200}\}){0,200}\}|(?<=[_=])\([^()]{0,200}\)"
    r"|(?<==)\[[^][]{0,200}\]|\[[^][]{0,200}\](?=::)"
)
_NAME = rf"(?:\w++|[.+-](?=\w)|=(?=[\w({{\[+-])(?!test|PASS|FAIL|SKIP)|{_GROUP})+"
_TOKEN = re.compile(
    rf"(?<![\w./\\-])(?:(?:[\w-]+\.)*(?:test_|Test)(?>{_NAME})(?![/\\])|[\w./\\-]+)"
    rf"(?:::(?:\(\)::)?{_NAME})*"
)
_DOT = re.compile(rf"{DOT}(?![^({{]{{0,200}}[)}}])")  # outside a group
_FUNCTION = re.compile(r"test(?:_\w|[A-Z\d])")
_TEST_CLASS = re.compile(r"_*(?:Test[A-Z_\d]\w*|[A-Z]\w*Test\w*)")
_ENDS_PARAMETERS = re.compile(r"\](?=$|[\s`'\",)|~*@=<])")
_NOT_IMPORTED = re.compile(
    r"(?<![\w.])[\w.]+(?= \(unittest\.loader\._FailedTest\b)|(?<=to import test module: )[\w.]+"
)
_DOTTED_FILE = re.compile(r"(?:[A-Za-z_][\w-]*\.)+(?:test\w*|[a-z]\w*_tests?)\.py")
_AFTER_FILE = re.compile(r"(?<=\.py)\.(?=[tT]est)")
_WITH_TESTS = (".py", ".txt", ".rst", ".md")


@dataclass(frozen=True)
class Mention:
    """With no function, it is a file, a module or a class."""

    start: int = 0
    end: int = 0
    path: str = ""
    is_module: bool = False  # the path was written with dots
    classes: tuple[str, ...] = ()
    function: str = ""
    parameters: str = ""
    is_whole: bool = False  # its file was part of the name, and did not just stand near it

    @property
    def name(self) -> str:
        return self.function + self.parameters

    @property
    def class_name(self) -> str:
        return self.classes[-1] if self.classes else ""

    @property
    def may_be_assignment(self) -> bool:
        """As `test_size=3` is, although a generated test can have such a name."""
        return "=" in self.function and not (self.classes or self.is_whole)

    def entry(self, path: str = "") -> str:
        """For a recipe's `tests`: in that file, or else as the report has it."""
        names = [*self.classes, *filter(None, [self.name])]
        if path or (self.path and not (self.is_module and names)):
            return "::".join([path or self.path, *names])
        return ".".join([*filter(None, self.path.removesuffix(".py").split("/")), *names])


def mentions_in(line: str) -> list[Mention]:
    """In their order. Each function has taken what it lacked from its nearest neighbours."""
    if "test" not in line.lower() and "::" not in line:
        return []
    if module := _NOT_IMPORTED.search(line):
        path = module[0].replace(".", "/") + ".py"
        return [Mention(*module.span(), path=path, is_module=True, is_whole=True)]
    found: list[Mention] = []
    for token in _TOKEN.finditer(line):
        is_in_last = found and token.start() < found[-1].end
        pieces = token[0].rstrip(".-").replace("::()", "").split("::")
        if not is_in_last and (mention := mention_of(pieces)):
            parameters = _parameters_at(line, token.end()) if mention.function else ""
            end = token.end() + len(parameters)
            found.append(replace(mention, start=token.start(), end=end, parameters=parameters))
    owners = [name for name in found if not name.function]
    return [_with_owners(name, owners, line) if name.function else name for name in found]


def mention_of(pieces: list[str]) -> Mention | None:
    """From the parts of an id, which pytest would join with `::`."""
    head, *names = _AFTER_FILE.split(pieces[0].replace("\\", "/"), maxsplit=1) + pieces[1:]
    if _DOTTED_FILE.fullmatch(head):
        head = head.removesuffix(".py").replace(".", "/") + ".py"
    if head.endswith(".py") or (names and head.endswith(_WITH_TESTS)):
        return _split(Mention(path=head, is_whole=True), names)
    if "/" in head:
        is_a_test = names and _FUNCTION.match(names[-1])
        return _split(Mention(path=f"{head}.py", is_whole=True), names) if is_a_test else None
    parts = [part for part in _parts_of(head) if part != "__main__"] + names
    classes: list[str] = []
    function = parts.pop() if parts and _FUNCTION.match(parts[-1]) else ""
    while parts and _is_class(parts[-1]):
        classes.insert(0, parts.pop())
    is_of_tests = head.startswith("__main__.") or any(part.startswith("test") for part in parts)
    if not (function or (classes and (is_of_tests or _TEST_CLASS.fullmatch(classes[-1])))):
        return None
    path = "/".join(parts) + ".py" if parts else ""
    return Mention(
        path=path, is_module=True, classes=tuple(classes), function=function, is_whole=bool(path)
    )


def _parts_of(dotted: str) -> list[str]:
    """After its class, a function's name may hold dots of its own."""
    parts = _DOT.split(dotted)
    for number in range(1, len(parts) - 1):
        if _TEST_CLASS.match(parts[number - 1]) and _FUNCTION.match(parts[number]):
            return [*parts[:number], ".".join(parts[number:])]
    return parts


def _is_class(name: str) -> bool:
    return name.lstrip("_")[:1].isupper()


def _split(mention: Mention, names: list[str]) -> Mention:
    if names and _is_class(names[-1]) and _FUNCTION.match((parts := _parts_of(names[-1]))[-1]):
        names = [*names[:-1], *parts]  # FILE::Class.test
    if not names or _is_class(names[-1]):
        return replace(mention, classes=tuple(names))
    return replace(mention, classes=tuple(names[:-1]), function=names[-1])


def _parameters_at(line: str, start: int) -> str:
    """They may hold anything, brackets and spaces too."""
    if line[start : start + 1] != "[":
        return ""
    ends = {end.end() for end in _ENDS_PARAMETERS.finditer(line, start, start + 1000)}
    depth = 0
    for bracket in re.finditer(r"[\[\]]", line[start : start + 1000]):
        depth += 1 if bracket[0] == "[" else -1
        end = start + bracket.end()
        if depth <= 0 and (end in ends or line[end : end + 1] in ".:;"):
            return line[start:end]
    return line[start : min(ends)] if ends else ""


def _with_owners(test: Mention, owners: list[Mention], line: str) -> Mention:
    def distance(owner: Mention) -> int:
        if owner.start > test.start:  # as in `test_x (Class)`, which holds them together
            return 0 if line[test.end : owner.start].strip(" `") == "(" else owner.start - test.end
        return test.start - owner.end

    if test.path or not owners:
        return test
    for owner in sorted(owners, key=distance):
        between = line[min(test.end, owner.end) : max(test.start, owner.start)]
        if owner.classes and not test.classes and not re.search("[a-z]{2}", between[:-3]):
            test = replace(test, classes=owner.classes)
        if owner.path and not test.path:
            is_whole = between.strip() in (",", "(", "-k") or (test.classes and between.isspace())
            test = replace(
                test, path=owner.path, is_module=owner.is_module, is_whole=bool(is_whole)
            )
    return test
