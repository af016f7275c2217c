import io

import pytest

from console.evidence import texts
from console.evidence.job import Unit
from console.evidence.paths import test_matcher as matcher_of_tests
from console.evidence.secrets import Secrets, assignments_in, looks_secret


def test_errors_that_differ_in_noise_are_one_kind():
    one = "ValueError: <Foo at 0x7f00> wrote /tmp/pytest-1/a.bin, got tensor([1., 2.]) off by 0.25"
    other = "ValueError: <Foo at 0x55aa> wrote /tmp/tmpxyz/b.bin, got tensor([7., 9.]) off by 1e-05"
    assert texts.error_kind(one) == texts.error_kind(other)
    assert texts.error_kind("shape [2] != [3]") != texts.error_kind("shape [] != [3]")


def test_only_colours_reach_a_terminal():
    hostile = "\x1b[31mred\x1b[0m\x1b[2J\x1b]0;title\x07\x1b]52;c;aGk=\x1b\\\x9b1m\x08ok"
    assert texts.only_colours(hostile) == "\x1b[31mred\x1b[0m1mok"
    assert texts.plain(hostile) == "red1mok"


def test_source_lines_are_not_the_error():
    output = (
        'Traceback (most recent call last):\n  File "r.py", line 2, in <module>\n    assert f(), "boom"\nKeyError: 1'
    )
    assert texts.without_source_lines(output) == "Traceback (most recent call last):\nKeyError: 1"


def test_the_headline_has_the_line_that_shows_the_error():
    error = texts.without_footer(
        "AssertionError: not close\n\nMismatched: 3\n\nTo execute this test, run the following: x"
    )
    assert error.endswith("Mismatched: 3")
    assert texts.headline(error, Unit("item", "i", expect="Mismatched")) == "AssertionError: not close Mismatched: 3"


@pytest.mark.parametrize(
    ("name", "secret"),
    [("HF_TOKEN", True), ("apiKey", True), ("AWS_CREDENTIALS", True), ("MONKEY", False), ("TOKENIZERS", False)],
)
def test_secret_names(name, secret):
    assert looks_secret(name, "12345678") == secret
    assert not looks_secret(name, "1234567")


def test_masks_can_be_undone():
    secrets = Secrets()
    secrets.learn([("A_KEY", "abcdefgh"), ("A_KEY", "abcdefgh-longer")])
    text = "abcdefgh-longer and abcdefgh"
    assert "abcdefgh" not in secrets.mask(text)
    assert secrets.unmask(secrets.mask(text)) == text
    assert secrets.mask("assert 'abcdef...onger' == 1") == "assert '***...***' == 1"


def test_which_paths_are_tests():
    is_test = matcher_of_tests(None)
    assert all(
        map(is_test, ["test/a.cpp", "x/tests/d/e.json", "torch/testing/_internal/o.py", "a/b_test.py", "conftest.py"])
    )
    assert not any(map(is_test, ["torch/testing/compare.py", "contest/a.py", "latest.py", "pyproject.toml"]))


def test_a_large_binary_file_is_masked_in_place():
    secrets, copy = Secrets(), io.BytesIO()
    secrets.learn(assignments_in("https://me:abcdefgh@example.org/x.git"))
    padding = bytes((1 << 20) - 3)
    secrets.blot(io.BytesIO(padding + b"abcdefgh!"), copy)
    assert copy.getvalue() == padding + b"********!"
