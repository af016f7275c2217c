import pytest

from console.model.requirements import (
    Requirements,
    WrongLine,
    added_to,
    lines_of,
    package_of,
    path_in,
)

FILES = {
    "requirements/test.txt": b"-r base.txt\n-c ../pins.txt\npytest  # runs them\n-f wheels\n",
    "requirements/base.txt": b"-r test.txt\nnumpy==2.0 \\\n  --hash=sha256:ab\n-e .\n",
    "pins.txt": b"scipy<2\n",
}


def test_files_are_followed_from_where_each_lies():
    found = Requirements(["-r requirements/test.txt"], FILES.__getitem__)
    assert found.wanted == ["numpy==2.0 --hash=sha256:ab", "--editable .", "pytest"]
    assert found.constraints == ["scipy<2"]
    assert found.link_folders == ["requirements/wheels", "wheels"]


@pytest.mark.parametrize(
    "line", ["--pre torch -i https://x.test/n", "torch --pre --index-url=https://x.test/n"]
)
def test_no_part_of_a_line_that_was_typed_for_pip_install_is_dropped(line):
    found = Requirements([line], FILES.__getitem__)
    assert (found.wanted, found.options) == (["torch"], ["--pre", "--index-url https://x.test/n"])


@pytest.mark.parametrize(
    ("line", "words"),
    [("--target x", "no option --target"), ("-r", "needs a value"), ("-e '.", "odd quote")],
)
def test_a_wrong_line_is_named(line, words):
    with pytest.raises(WrongLine, match=words):
        Requirements([line], FILES.__getitem__)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_alike_however_it_was_saved(encoding):
    assert lines_of("# née\r\na==1\r\n\r\nb  \r\n".encode(encoding)) == ["a==1", "b"]


@pytest.mark.parametrize(
    ("line", "package", "path"),
    [
        ("Foo_Bar[x] >= 1; python_version < '4'", "foo-bar", ""),
        ("--editable '.[a,b]'", "", "."),
        ("./libs/one[test]", "", "libs/one"),
        ("one-1.0-py3-none-any.whl", "", "one-1.0-py3-none-any.whl"),
        ("one @ file:///srv/one", "one", "/srv/one"),
        ("one @ git+https://x.test/one@main", "one", ""),
        ("git+https://x.test/one", "", ""),
    ],
)
def test_what_a_line_names(line, package, path):
    assert (package_of(line), path_in(line)) == (package, path)


def test_lines_add_up_and_a_later_one_for_the_same_package_wins():
    assert added_to(["-e .", "NumPy<2", "a"], ["numpy>=2"]) == ["-e .", "a", "numpy>=2"]
    assert added_to(["-e .", "./sub"], [".[test]"]) == ["./sub", ".[test]"]
    assert added_to(["a"], []) == []
