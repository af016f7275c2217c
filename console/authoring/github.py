"""GitHub, through the user's own `gh`."""

import json
import os
import re
import subprocess
from typing import Any, NamedTuple

from console.base.files import digest
from console.errors import ConsoleError
from console.trees.sites import PUBLIC_SITE, require_known

_URL = re.compile(r"https://([\w.-]+)/([\w.-]+/[\w.-]+)/(?:issues|pull)/(\d{1,18})\b.*")
_SHORT = re.compile(r"([\w.-]+/[\w.-]+)?#?(\d{1,18})")
_COLOUR_VARIABLES = ("CLICOLOR_FORCE", "GH_FORCE_TTY")  # with them it colours JSON in a pipe too
_MARK_START = "<!-- patch-console:"  # in each comment that the console posts


class Issue(NamedTuple):
    site: str
    repository: str  # empty where the recipe gives only a number
    number: int
    folder: str | None = None  # with no repository, `gh` takes the one around this

    @property
    def url(self) -> str:
        return f"https://{self.site}/{self.repository}/issues/{self.number}"

    @property
    def short(self) -> str:
        return f"{self.repository}#{self.number}"


def parse_issue(text: str, within: Issue | None = None) -> Issue | None:
    """A URL, `owner/repo#N`, or a number, which is taken to lie beside `within`."""
    if found := _URL.fullmatch(text.strip()):
        return Issue(site=found[1], repository=found[2], number=int(found[3]))
    found = _SHORT.fullmatch(text.strip())
    if not found or (found[1] and "#" not in text):  # such as the path logs/run1
        return None
    near = within or Issue(site=PUBLIC_SITE, repository="", number=0)
    return Issue(site=near.site, repository=found[1] or near.repository, number=int(found[2]))


def locate(text: str, site: str) -> Issue | None:
    """Like `parse_issue`. `site` is what `site_of_issue` gave, for a text that names none.

    `gh` is always told the site, since GH_HOST would redirect a call that names none.
    """
    issue = parse_issue(text)
    if issue is None or _URL.fullmatch(text.strip()):
        return issue
    return issue._replace(site=require_known(site, text))


def read_issue(issue: Issue) -> tuple[str, str]:
    """Its title, and all that was written in it but the console's own summaries."""
    about = _api(issue, f"{_issues_path(issue)}/{issue.number}")[0]
    texts = [about["title"], *(post.get("body") or "" for post in [about, *_comments(issue)])]
    return about["title"], "\n\n".join(text for text in texts if _MARK_START not in text)


def post_summary(issue: Issue, markdown: str, *, title: str, recipe: str) -> str:
    """Creates the user's one comment for this recipe, or updates it. Returns its address."""
    mark = f"{_MARK_START} {digest(title, recipe)} -->"
    user = _user(issue)
    own = [comment for comment in _comments(issue) if _is_by(comment["user"], user)]
    method = "POST"
    path = f"{_issues_path(issue)}/{issue.number}/comments"
    for comment in own:
        if (comment.get("body") or "").rstrip().endswith(mark):
            method = "PATCH"
            path = f"{_issues_path(issue)}/comments/{comment['id']}"
    posted = _api(issue, path, "--method", method, body=f"{markdown}\n{mark}\n")
    return str(posted[0].get("html_url", issue.url))


def _user(issue: Issue) -> str | None:
    """None for the token of an Actions job or an app, which may not ask who it is."""
    try:
        return str(_api(issue, "user")[0]["login"])
    except ConsoleError as error:
        if "403" in str(error) or "not accessible by integration" in str(error):
            return None
        raise


def _is_by(author: dict[str, Any], user: str | None) -> bool:
    if user is None:
        return author.get("type") == "Bot" or str(author["login"]).endswith("[bot]")
    return bool(author["login"] == user)


def _issues_path(issue: Issue) -> str:
    """`gh` fills in the braces from the repository around its folder."""
    return f"repos/{issue.repository or '{owner}/{repo}'}/issues"


def _comments(issue: Issue) -> list[dict[str, Any]]:
    pages = _api(issue, f"{_issues_path(issue)}/{issue.number}/comments", "--paginate")
    return [comment for page in pages for comment in page]


def _api(issue: Issue, path: str, *options: str, body: str | None = None) -> list[Any]:
    """Each page of the answer."""
    arguments = ["api", path, "--hostname", issue.site, *options]
    if body is None:
        done = _gh(*arguments, cwd=issue.folder)
    else:
        done = _gh(*arguments, "--input", "-", stdin=json.dumps({"body": body}), cwd=issue.folder)
    if done.returncode:
        raise ConsoleError(
            f"gh failed: {done.stderr.strip()}\nCheck the issue's address and `gh auth status`."
        )
    return _json_values(done.stdout)


def _gh(
    *arguments: str, stdin: str = "", cwd: str | None = None
) -> subprocess.CompletedProcess[str]:
    env = {name: value for name, value in os.environ.items() if name not in _COLOUR_VARIABLES}
    try:
        return subprocess.run(
            ["gh", *arguments], input=stdin, capture_output=True, encoding="utf-8", cwd=cwd, env=env
        )
    except FileNotFoundError:
        raise ConsoleError(
            "This needs GitHub's `gh`. Install it, and run `gh auth login`."
        ) from None


def _json_values(text: str) -> list[Any]:
    values = []
    while text := text.strip():
        try:
            value, end = json.JSONDecoder().raw_decode(text)
        except ValueError:
            raise ConsoleError(f"gh did not answer with JSON: {text[:100]}") from None
        values.append(value)
        text = text[end:]
    return values
