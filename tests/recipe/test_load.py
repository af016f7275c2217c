import re
from pathlib import Path

import jsonschema
import pytest
import tomli

from console.errors import ConsoleError
from console.recipe import keys
from console.recipe.load import load_recipe, read_recipe
from console.recipe.model import Options

ROOT = Path(__file__).parents[2]
CLEAN = '''title = "Größe"
[run]
build = """
a
b"""
[[item]]
tests = "t.py"
args = "-k 'a or b'"
timeout = "1m30s"
'''


def load(project, text):
    path = project.root / "r.toml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_recipe(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_how_it_was_saved_does_not_matter(project, encoding, newline):
    recipe = load(project, CLEAN.replace("\n", newline).encode(encoding))
    unit = recipe.questions[0]
    assert (recipe.title, recipe.hosts[0].environment.build) == ("Größe", "a\nb")
    assert (unit.tests, unit.args, unit.timeout, unit.runs, unit.max_runs) == (
        ["t.py"],
        ["-k", "a or b"],
        90,
        3,
        30,
    )


def test_every_mistake_is_listed_at_once(project):
    text = """
        titel = "x"
        [run]
        timeout = "soon"
        [[patch]]
        branch = "fix"
        file = "absent.patch"
        on = "fix"
        [[item]]
        tests = "t.py"
        patches = "fxi"
        runs = true
        build = "make"
        expect_regex = "("
        [[check]]
        hosts = "bxo"
        [host.box]
        shards = 2
        """
    with pytest.raises(ConsoleError) as caught:
        load(project, 'hosts = "box"' + text)
    for wanted in [
        "Did you mean 'title'?",
        "timeout must be seconds",
        "exactly one of",
        "there is no file",
        "leads in a circle",
        "Did you mean 'fix'?",
        "runs must be a whole number",
        "It belongs in [run]",
        "not a regular expression",
        "give command",
        "Did you mean 'box'?",
        "shards needs slurm",
        "r.toml: [[item]] 1",
    ]:
        assert wanted in str(caught.value)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("title = “x”", "line 1, column 9.*curly quotes"),
        ('repo = "C:\\src"', "single quotes"),
        ('[item]\ntests = "t.py"', r"write \[\[item\]\]"),
        ("```toml\n", "Markdown fences"),
        ("", "nothing to run"),
        (b'title = "\xe9"', "not UTF-8"),
        (b"#" * (9 << 20), "over the limit"),
        ('hosts = "-oProxyCommand=x"', "does not start with -"),
    ],
    ids=range(8),
)
def test_bad_files(project, text, advice):
    with pytest.raises(ConsoleError, match=advice):
        load(project, text)


def test_layers_of_host_settings(project):
    project.home.mkdir()
    (project.home / "hosts.toml").write_text(
        '[host.a]\nssh = "me@a"\npython = "py"\nenv = { A = "user", B = "user" }'
    )
    text = 'hosts = ["a", "b"]\n[run]\npython = "run"\nenv.C = "run"\n'
    text += '[host.a]\nenv.A = "own"\n[[item]]\ntests = "t"'
    first, second = load(project, text).hosts
    assert (first.machine.ssh, first.environment.python, first.environment.env) == (
        "me@a",
        "py",
        {"A": "own", "B": "user", "C": "run"},
    )
    assert (second.machine.ssh, second.environment.python) == ("b", "run")


def test_the_schema_agrees_with_the_examples_and_the_docs(project):
    schema = keys.json_schema()
    examples = [path.read_text() for path in ROOT.glob("recipes/*.toml")]
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    shown = [
        block
        for page in pages
        for block in re.findall(r"```toml\n(.*?)```", page.read_text(), re.DOTALL)
    ]
    assert len(examples) == 10 and len(shown) >= 5
    for text in examples + shown:
        jsonschema.validate(tomli.loads(text), schema)
    for text in (text for text in shown if "[[item]]" in text):
        assert read_recipe(tomli.loads(text), project.root, Options()).questions
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"item": [{"tets": "x"}]}, schema)
