"""Tells whether the first word after `console verify` is a branch or a test."""

import os
import re

from console.errors import ConsoleError, suggest
from console.model.test_ids import parse_entry
from console.trees.refs import Refs


def names_a_branch(word: str, refs: Refs) -> bool:
    """A word that is both is a test. One that is neither, nor looks like a test, is refused."""
    if _is_in_repository(word, refs):
        return False
    is_revision = word in refs.branches or f"origin/{word}" in refs.branches
    if is_revision or refs.git.attempt("rev-parse", "-q", "--verify", f"{word}^{{commit}}"):
        return True
    if _looks_like_a_test(word):
        return False
    if refs.fetches:  # only its remote can tell
        return True
    advice = suggest(word, refs.branches)
    raise ConsoleError(
        f"{refs.git.root} has no branch or test {word!r}. {advice} "
        "If the branch is only on a remote, give --fetch."
    )


def may_be_a_test(word: str, refs: Refs) -> bool:
    return _looks_like_a_test(word) or _is_in_repository(word, refs)


def _looks_like_a_test(word: str) -> bool:
    """PyTorch generates names that no source has, and the patch may bring a file."""
    entry = parse_entry(word)
    has_test_name = any(re.fullmatch(r"(?i)_?test\w*|\w+Tests?", name) for name in entry.names)
    return has_test_name or "::" in word or entry.path.endswith(".py")


def _is_in_repository(word: str, refs: Refs) -> bool:
    """As a path, the end of one, or a function or class that a test file defines."""
    git = refs.git
    if os.path.exists(word) or os.path.exists(git.root / word):
        return True
    if word in refs.branches and not word.isidentifier():
        return False
    if word.isidentifier():
        definition = rf"^\s*(async def|def|class) {word}\b"
        if git.attempt("grep", "-qE", definition, "--", ":/*test*.py") is not None:
            return word not in refs.branches or word.lower().startswith("test")
        return False
    return any(f"/{word.strip('/')}/" in f"/{path}/" for path in git.files("HEAD"))
