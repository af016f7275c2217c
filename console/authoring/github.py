"""GitHub, through the user's own `gh`."""

import json
import re
import subprocess
from typing import Any, NamedTuple

from console.base.files import digest
from console.errors import ConsoleError

_URL = re.compile(r"https://([\w.-]+)/([\w.-]+/[\w.-]+)/(?:issues|pull)/(\d+)\b.*")
_SHORT = re.compile(r"([\w.-]+/[\w.-]+)?#?(\d+)")
_MARK_START = "<!-- patch-console:"  # in each comment that the console posts


class Issue(NamedTuple):
    site: str
    repository: str  # empty where the recipe gives only a number
    number: int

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
    near = within or Issue(site="github.com", repository="", number=0)
    return Issue(site=near.site, repository=found[1] or near.repository, number=int(found[2]))


def read_issue(issue: Issue) -> tuple[str, str]:
    """Its title, and all that was written in it but the console's own summaries."""
    about = _api(issue, f"{_issues_path(issue)}/{issue.number}")[0]
    texts = [about["title"], *(post.get("body") or "" for post in [about, *_comments(issue)])]
    return about["title"], "\n\n".join(text for text in texts if _MARK_START not in text)


def post_summary(issue: Issue, title: str, markdown: str, cwd: str | None) -> str:
    """Creates the user's one comment for this recipe, or updates it. Returns its address."""
    mark = f"{_MARK_START} {digest(title)} -->"
    user = _api(issue, "user")[0]["login"]
    method = "POST"
    path = f"{_issues_path(issue)}/{issue.number}/comments"
    for comment in _comments(issue, cwd):
        if mark in (comment.get("body") or "") and comment["user"]["login"] == user:
            method = "PATCH"
            path = f"{_issues_path(issue)}/comments/{comment['id']}"
    posted = _api(issue, path, "--method", method, body=f"{markdown}\n{mark}\n", cwd=cwd)
    return str(posted[0].get("html_url", issue.url))


def _issues_path(issue: Issue) -> str:
    """`gh` fills in the braces from the repository around its folder."""
    return f"repos/{issue.repository or '{owner}/{repo}'}/issues"


def _comments(issue: Issue, cwd: str | None = None) -> list[dict[str, Any]]:
    pages = _api(issue, f"{_issues_path(issue)}/{issue.number}/comments", "--paginate", cwd=cwd)
    return [comment for page in pages for comment in page]


def _api(
    issue: Issue, path: str, *options: str, body: str | None = None, cwd: str | None = None
) -> list[Any]:
    """Each page of the answer."""
    argv = ["gh", "api", path]
    if issue.site != "github.com":
        argv += ["--hostname", issue.site]
    argv += options
    request = ""
    if body is not None:
        argv += ["--input", "-"]
        request = json.dumps({"body": body})
    try:
        done = subprocess.run(argv, input=request, capture_output=True, text=True, cwd=cwd)
    except FileNotFoundError:
        raise ConsoleError(
            "This needs GitHub's `gh`. Install it, and run `gh auth login`."
        ) from None
    if done.returncode:
        raise ConsoleError(
            f"gh failed: {done.stderr.strip()}\nCheck the issue's address and `gh auth status`."
        )
    return _json_values(done.stdout)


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
