"""What a report says that its script prints, with the bug and without."""

import ast
import contextlib
import doctest
import re
import textwrap
from typing import NamedTuple

MAX_LINES = 200
_GOOD = r"expect\w*|should|correct(?:ly)?|want\w*|desired|instead of"
_BAD = r"got|get|outputs?|prints?|printed|gives|returns|results?"
_SURELY_BAD = r"actual\w*|observed|incorrect|wrong|unexpected|but|now|currently|instead(?! of)|not"
# Only a plain label makes a quotation the good one, since a pass would rest on it.
_LABELS_GOOD = re.compile(
    r"\W*((the|an?|i|we|it|this|that|what|would|was|is|to|be|see|get|print|return|give|like|here"
    rf"|output|results?|values?|behaviou?r|on|cpu|eager|{_GOOD})\b\W*)+",
    re.IGNORECASE,
)
_INLINE = re.compile(
    rf"\b(?:(expected|expect|instead of|should (?:be|print|return|give|output))|{_BAD})\b"
    r"(?::| is| to (?:be|get|see))? +`([^`]+)`",
    re.IGNORECASE,
)
_OF_SOMETHING_ELSE = re.compile(r"version|environment|collect_env|work.?around", re.IGNORECASE)
_IN_A_COMMENT = re.compile(r"^\s*print\(.*\)\s+#\s*(?:(?:prints|outputs?|got|->):? *)?(.+)")
_HOLDS_AN_ERROR = re.compile(r"Traceback \(most|\w(Error|Exception)\b|Segmentation fault")
_NO_OUTPUT = re.compile(r"\s*(\$ |\.\.\.$|.*Warning: |warnings\.warn)")


class Block(NamedTuple):
    """The text between two fences."""

    text: str
    language: str
    line: int  # of its first fence, from 1
    end: int
    is_closed: bool


class Quoted(NamedTuple):
    bad: str = ""
    good: str = ""
    is_sure: bool = False  # the report calls `bad` wrong, or sets `good` against it


def _says(words: str, text: str) -> bool:
    return bool(re.search(rf"\b({words})\b", text, re.IGNORECASE))


def quoted_output(lines: list[str], blocks: list[Block], script: Block) -> Quoted:
    """The words before a quotation say which it is. Of several bad ones, one must stand out."""
    bad = {_shown_in_script(script.text): False}  # each with whether that is sure
    good: list[str] = []
    prose: list[str] = []
    start = 0
    for number, block in enumerate(blocks):
        between = [line for line in lines[start : block.line - 1] if line.strip()]
        prose, start, lead = prose + between, block.end, "".join(between[-1:])
        is_code = block is script or re.search(r"(?m)^(import|from \S+ import) ", block.text)
        if is_code or _OF_SOMETHING_ELSE.search(lead):
            continue
        follows_script = number > 0 and blocks[number - 1] is script
        is_about_good = any(_says(_GOOD, line) for line in between[-2:])
        if _says(_GOOD, lead) and _LABELS_GOOD.fullmatch(lead):
            good.append(_as_printed(block.text))
        elif _says(_SURELY_BAD, lead) or re.match(r"\W*output\b.*\d", lead, re.IGNORECASE):
            bad[_as_printed(block.text)] = True
        elif (follows_script or _says(_BAD, lead)) and not is_about_good:
            bad.setdefault(_as_printed(block.text), False)
    text = "\n".join(prose + lines[start:])
    for match in _INLINE.finditer(text):
        clause = re.split(r"[`\n]|\. ", text[max(match.start() - 60, 0) : match.start()])[-1]
        if not match[1]:
            bad[match[2]] = bad.get(match[2]) or _says(_SURELY_BAD, clause)
        elif not _says("not|never|than", clause):
            good.append(match[2])
    values = [value for value in bad if value and not _HOLDS_AN_ERROR.search(value)]
    values = [value for value in values if bad[value]] or values
    only = values[0] if len(values) == 1 else ""
    right = good[0] if len(set(good)) == 1 else ""
    is_set_against = bool(right) and not set(only.split("\n")) <= set(right.split("\n"))
    return Quoted(only, right, is_sure=bool(only and (bad[only] or is_set_against)))


def _as_printed(text: str) -> str:
    return "\n".join(
        [line for line in text.split("\n") if not _NO_OUTPUT.match(line)][:MAX_LINES]
    ).strip()


def _shown_in_script(text: str) -> str:
    """After its prompts, or in a comment that marks one `print` as wrong."""
    with contextlib.suppress(ValueError):
        if examples := doctest.DocTestParser().get_examples(textwrap.dedent(text)):
            return _as_printed("".join(example.want for example in examples))
    for comment in filter(None, map(_IN_A_COMMENT.match, text.split("\n"))):
        value, *rest = re.split(
            rf"[,;]? +[(<-]* *(?=(?:but )?(?:{_GOOD}|wrong))", comment[1], maxsplit=1
        )
        if rest:
            return value
    return ""


def checks_by_itself(tree: ast.AST) -> bool:
    """Whether a wrong value can make it fail."""
    if isinstance(tree, ast.Try) and swallows_errors(tree):
        return any(map(checks_by_itself, [*tree.handlers, *tree.orelse, *tree.finalbody]))
    if isinstance(tree, ast.Call):
        name = ast.unparse(tree.func)
        is_a_plain_exit = "exit" in name and [*map(ast.unparse, tree.args)] in ([], ["0"])
        if re.search(r"assert|exit$|gradcheck$|opcheck$", name) and not is_a_plain_exit:
            return True
    if isinstance(tree, ast.Assert):
        return not re.search(r"is_available|device_count", ast.unparse(tree.test))
    return isinstance(tree, ast.Raise) or any(map(checks_by_itself, ast.iter_child_nodes(tree)))


def swallows_errors(node: ast.AST) -> bool:
    return isinstance(node, ast.Try) and any(
        not any(map(checks_by_itself, handler.body)) for handler in node.handlers
    )
