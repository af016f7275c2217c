from console.base import text


def test_only_colours_reach_a_terminal():
    hostile = "\x1b[31mred\x1b[0m\x1b[2J\x1b]0;title\x07\x1b]52;c;aGk=\x1b\\\x9b1m\x08ok"
    assert text.only_colours(hostile) == "\x1b[31mred\x1b[0m1mok"
    assert text.plain(hostile) == "red1mok"
