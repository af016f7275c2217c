"""Reading an issue and posting to it. `gh` is a stand-in."""

import json
import sys

import pytest
import tomli

from tests.support import gpus
from tests.support.marks import inline, pretended
from tests.support.project import AREA

pytestmark = inline

GH = """
import json, os, sys
if "CLICOLOR_FORCE" in os.environ:
    print("\\033[1;38m")
path, options = sys.argv[2], sys.argv[3:]
site = dict(zip(options, options[1:])).get("--hostname", os.environ["GH_HOST"])
file = os.environ["COMMENTS"]
comments = json.load(open(file))
me = {"login": "github-actions[bot]", "type": "Bot"} if "ACTIONS" in os.environ else {"login": "me"}
if path == "user" and "ACTIONS" in os.environ:
    sys.exit("gh: Resource not accessible by integration (HTTP 403)")
elif path == "user":
    print(json.dumps(me))
elif "--method" in options:
    body = json.load(sys.stdin)["body"]
    if options[options.index("--method") + 1] == "POST":
        comments.append({"id": len(comments), "user": me})
    target = comments[int(path.rpartition("/")[2])] if "PATCH" in options else comments[-1]
    target["body"] = body
    json.dump(comments, open(file, "w"))
    print(json.dumps({"html_url": f"{site}#{target['id']}"}))
elif path.endswith("/issues/5/comments"):
    print("".join(json.dumps([comment]) for comment in comments))
elif path == "repos/o/r/issues/5":
    print('{"title": "Area is wrong", "body": null}')
else:
    sys.exit("gh: Not Found (HTTP 404)")
"""


@pytest.fixture
def comments(project):
    gpus.install(project.root / "bin", "gh", f"#!{sys.executable}\n{GH}")
    file = project.root / "comments.json"
    file.write_text(json.dumps([{"id": 0, "user": {"login": "other"}, "body": f"FAILED {AREA}"}]))
    project.env |= {"PATH": f"{project.root}/bin:{project.env['PATH']}", "COMMENTS": str(file)}
    project.env["GH_HOST"] = "elsewhere.example.org"
    return file


def post(project):
    return project.console("export", "last", "--post").stdout.strip()


def test_a_draft_from_an_issue(project, comments):
    draft = tomli.loads(project.console("init", "https://github.com/o/r/issues/5").stdout)
    assert (draft["title"], draft["issue"]) == ("Area is wrong", "o/r#5")
    assert draft["item"][0]["tests"] == [AREA]
    assert "HTTP 404" in project.console("init", "https://github.com/o/r/issues/6").stderr


@pytest.mark.parametrize("token", [{}, {"ACTIONS": "1"}], ids=["user", "actions"])
@pretended
def test_each_recipe_keeps_one_comment(project, comments, token):
    project.with_bug().env.update(token)
    addresses = []
    for name, notes in (("a", "First."), ("b", "Other."), ("a", "Second.")):
        project.run(top=f'title = "Area"\nissue = "o/r#5"\nnotes = "{notes}"', name=f"{name}.toml")
        assert notes not in comments.read_text()
        addresses.append(post(project))
    assert addresses == ["github.com#1", "github.com#2", "github.com#1"]
    posted = json.loads(comments.read_text())[1]["body"]
    assert "> Second." in posted and "[o/r#5](https://github.com/o/r/issues/5)" in posted


@pretended
def test_an_issue_that_names_no_site_is_on_the_remotes(project, comments):
    project.with_bug().run(top="issue = 5")
    project.git("remote", "add", "origin", "git@git.example.org:o/r.git")
    assert post(project).startswith("git.example.org#")


@pretended
def test_a_companys_run_and_its_bundle_stay_on_its_site(project, comments):
    project.with_bug().git("remote", "add", "origin", "git@github.company.com:o/r.git")
    done = project.run(top='issue = "o/r#5"')
    assert "(https://github.company.com/o/r/issues/5)" in done.markdown
    project.console("export", "-o", "run.zip")
    project.env["CLICOLOR_FORCE"] = "1"
    assert project.console("export", "run.zip", "--post").stdout.startswith("github.company.com#")
