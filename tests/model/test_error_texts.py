from console.model import error_texts
from console.model.job import Question


def test_errors_that_differ_in_noise_are_one_kind():
    one = "ValueError: <Foo at 0x7f00> wrote /tmp/pytest-1/a.bin, got tensor([1., 2.]) off by 0.25"
    other = "ValueError: <Foo at 0x55aa> wrote /tmp/tmpxyz/b.bin, got tensor([7., 9.]) off by 1e-05"
    assert error_texts.error_kind(one) == error_texts.error_kind(other)
    assert error_texts.error_kind("shape [2] != [3]") != error_texts.error_kind("shape [] != [3]")


def test_source_lines_are_not_the_error():
    output = (
        "Traceback (most recent call last):\n"
        '  File "r.py", line 2, in <module>\n    assert f(), "boom"\nKeyError: 1'
    )
    assert (
        error_texts.without_source_lines(output)
        == "Traceback (most recent call last):\nKeyError: 1"
    )


def test_the_headline_has_the_line_that_shows_the_error():
    error = error_texts.without_footer(
        "AssertionError: not close\n\nMismatched: 3\n\nTo execute this test, run the following: x"
    )
    assert error.endswith("Mismatched: 3")
    assert (
        error_texts.headline(error, Question("item", "i", expect="Mismatched"))
        == "AssertionError: not close Mismatched: 3"
    )
