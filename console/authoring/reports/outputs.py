"""What a report says that its script prints, with the bug and without."""

import ast
import contextlib
import doctest
import re
import textwrap
from typing import NamedTuple

MAX_LINES = 200
_GOOD = r"expect\w*|should|correct(?:ly)?|want\w*|desired|instead of"
_BAD = r"actual\w*|observed|incorrect|wrong|got|get|outputs?|prints?|printed|gives|returns|results?"
_SAYS_GOOD = re.compile(rf"(?<!not )(?<!than )\b({_GOOD})\b", re.IGNORECASE)
_SAYS_BAD = re.compile(rf"\b({_BAD})\b", re.IGNORECASE)
_SAYS_SURELY_BAD = re.compile(r"\b(actual|observed|incorrect|wrong|unexpected|but)", re.IGNORECASE)
_OF_SOMETHING_ELSE = re.compile(r"version|environment|collect_env|work.?around", re.IGNORECASE)
_INLINE = re.compile(rf"\b(?:({_GOOD})|{_BAD})\b[\w :,]{{0,20}}?`([^`]+)`", re.IGNORECASE)
_IN_A_COMMENT = re.compile(r"^\s*print\(.*\)\s+#\s*(?:(?:prints|outputs?|got|->):? *)?(.+)")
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


def quoted_output(lines: list[str], blocks: list[Block], script: Block) -> Quoted:
    """The nearest words before a quotation say which it is. With none, it shows the bug."""
    found = {False: _shown_in_script(script.text), True: ""}  # by whether it is good
    prose: list[str] = []
    start = 0
    for number, block in enumerate(blocks):
        between = [line for line in lines[start : block.line - 1] if line.strip()]
        prose, start = prose + between, block.end
        lead, follows_script = " ".join(between[-2:]), number > 0 and blocks[number - 1] is script
        is_output = follows_script or _SAYS_BAD.search(lead) or _SAYS_GOOD.search(lead)
        is_code = block is script or re.search(r"(?m)^(import|from \S+ import) ", block.text)
        if is_output and not (is_code or _OF_SOMETHING_ELSE.search(lead)):
            is_good = _is_good(between[-2:])
            found[is_good] = found[is_good] or _as_printed(block.text)
    for match in _INLINE.finditer("\n".join(prose + lines[start:])):
        found[bool(match[1])] = found[bool(match[1])] or match[2]
    return Quoted(bad=found[False], good=found[True])


def _is_good(lead: list[str]) -> bool:
    for line in reversed(lead):
        if _SAYS_SURELY_BAD.search(line):
            return False
        if _SAYS_GOOD.search(line):
            return True
    return False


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
