"""What the app writes into a user's recipe and hosts.toml."""

import contextlib
import tomllib

import pytest

from console.authoring.saved_choices import with_choices
from console.authoring.saved_hosts import FORM_KEYS, HostDraft, name_for
from console.errors import ConsoleError
from console.recipe.model import Options
from tests.support.project import FIX, write

ITEMS = "".join(f'[[item]]\nname = "{name}"  # mine\ntests = "t.py"\n\n' for name in "abc")


@pytest.mark.parametrize("kept", ["a", "b", "c", "ab", "ac", "bc"])
def test_what_is_left_out_is_commented_out(project, kept):
    path = project.with_bug().recipe(FIX + ITEMS)
    before = path.read_text()
    with_choices(path, Options(items=list(kept))).write()
    assert [item["name"] for item in tomllib.loads(path.read_text())["item"]] == list(kept)
    assert path.read_text().replace("\n# ", "\n") == before
    for name in set("abc") - set(kept):
        assert f'# [[item]]\n# name = "{name}"  # mine\n# tests = "t.py"\n' in path.read_text()


def test_a_table_goes_with_its_subtables_and_its_long_strings(project):
    gone = "[[item]]\nname = 'x'\ncommand = '''\n[ -e a ]\n[[item]]\n'''\n[item.env]\nA = 'b'"
    path, before = project.with_bug().root / "r.toml", f'repo = "repo"\n{FIX}{ITEMS}'
    path.write_text(before + gone)
    with_choices(path, Options(items=list("abc"))).write()
    assert path.read_text() == before + "\n".join(f"# {line}" for line in gone.split("\n"))


def test_choices_go_into_a_recipe_with_crlf_inline_tables_and_no_hosts(project):
    text = 'repo = "repo"\nitem = [{ tests = "t.py" }]\npatch = [{ branch = "fix" }]\n[run]\n'
    write(project.with_bug().root, {"r.toml": text.replace("\n", "\r\n").encode(), "p/x.patch": ""})
    path = project.root / "r.toml"
    more = [{"file": str(project.root / "p/x.patch")}, {"pr": 7}]
    with_choices(path, Options(hosts=["gpu"], candidates=more, runs=5)).write()
    saved = tomllib.loads(path.read_text())
    assert saved["patch"] == [{"branch": "fix"}, {"file": "p/x.patch"}, {"pr": 7}]
    assert (saved["hosts"], saved["item"][0]["runs"], saved["run"]) == (["gpu"], 5, {})
    assert b"\n" not in path.read_bytes().replace(b"\r\n", b"")


def test_a_recipe_that_would_break_or_has_changed_is_left_alone(project):
    body = FIX + '[[patch]]\nbranch = "b"\n[[item]]\ntests = "t.py"\npatches = ["fix"]\n'
    path = project.with_bug().recipe(body)
    with pytest.raises(ConsoleError, match="fix"):
        with_choices(path, Options(patches=["b"]))
    edit = with_choices(path, Options(runs=2))
    path.write_text("# newer")
    with pytest.raises(ConsoleError, match="has changed meanwhile"):
        edit.write()
    assert path.read_text() == "# newer"


@pytest.mark.parametrize(
    ("typed", "name", "ssh"),
    [
        ("me@gpu-1.example.org", "gpu-1", "me@gpu-1.example.org"),
        ("me@10.0.0.5", "10.0.0.5", "me@10.0.0.5"),
        ("me@box:2222", "box", "ssh://me@box:2222"),
    ],
)
def test_a_destination_as_users_type_it(project, typed, name, ssh):
    draft = HostDraft(name_for(typed), dict.fromkeys(FORM_KEYS, "") | {"ssh": typed})
    assert draft.host().machine.ssh == ssh
    draft.save()
    assert tomllib.loads((project.home / "hosts.toml").read_text()) == {
        "host": {name: {"ssh": ssh}}
    }


def test_a_whole_ssh_command_is_refused(project):
    with pytest.raises(ConsoleError, match="ssh://me@gpu-box:2222"):
        HostDraft("box", dict.fromkeys(FORM_KEYS, "") | {"ssh": "ssh -p 22 box"})


@pytest.mark.parametrize(
    "text",
    ['host.a.ssh = "x"\nhost.b.ssh = "y"\n', 'host = { a = { ssh = "x" }, b = { ssh = "y" } }'],
)
def test_no_host_is_lost_whatever_the_layout(project, text):
    write(project.home, {"hosts.toml": text})
    with contextlib.suppress(ConsoleError):
        HostDraft("new", {"ssh": "z"}).save()
    hosts = tomllib.loads((project.home / "hosts.toml").read_text())["host"]
    assert hosts.pop("new", {"ssh": "z"}) == {"ssh": "z"}
    assert hosts == {"a": {"ssh": "x"}, "b": {"ssh": "y"}}
