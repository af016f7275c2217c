"""GitHub, through the user's own `gh`."""

import json
import re
import subprocess
from typing import Any, NamedTuple

from console.errors import ConsoleError
from console.worker.files import digest

_URL = re.compile(r"https://([\w.-]+)/([\w.-]+/[\w.-]+)/(?:issues|pull)/(\d+)\b.*")
_SHORT = re.compile(r"([\w.-]+/[\w.-]+)?#?(\d+)")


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
    if found := _URL.fullmatch(text.strip()):
        return Issue(found[1], found[2], int(found[3]))
    if (found := _SHORT.fullmatch(text.strip())) and ("#" in text or not found[1]):
        site = within.site if within else "github.com"
        return Issue(site, found[1] or (within.repository if within else ""), int(found[2]))
    return None


def _api(issue: Issue, path: str, *options: str, body: str | None = None, cwd: str | None = None) -> list[Any]:
    """Each page of the answer."""
    site = [] if issue.site == "github.com" else ["--hostname", issue.site]
    sending = ["--input", "-"] if body is not None else []
    try:
        done = subprocess.run(
            ["gh", "api", path, *site, *options, *sending], input=json.dumps({"body": body}) if sending else "",
            capture_output=True, text=True, cwd=cwd,
        )  # fmt: skip
    except FileNotFoundError:
        raise ConsoleError("This needs GitHub's `gh`. Install it, and run `gh auth login`.") from None
    if done.returncode:
        raise ConsoleError(f"gh failed: {done.stderr.strip()}\nCheck the issue's address and `gh auth status`.")
    pages, rest = [], done.stdout.strip()
    while rest:
        try:
            page, end = json.JSONDecoder().raw_decode(rest)
        except ValueError:
            raise ConsoleError(f"gh did not answer with JSON: {rest[:100]}") from None
        pages.append(page)
        rest = rest[end:].strip()
    return pages


def _issues(issue: Issue) -> str:
    return f"repos/{issue.repository or '{owner}/{repo}'}/issues"


def _comments(issue: Issue, cwd: str | None = None) -> list[dict[str, Any]]:
    return [c for page in _api(issue, f"{_issues(issue)}/{issue.number}/comments", "--paginate", cwd=cwd) for c in page]


def read_issue(issue: Issue) -> tuple[str, str]:
    """Its title, and all that was written in it but the console's own summaries."""
    about = _api(issue, f"{_issues(issue)}/{issue.number}")[0]
    texts = [about["title"], about.get("body") or "", *(comment.get("body") or "" for comment in _comments(issue))]
    return about["title"], "\n\n".join(text for text in texts if "<!-- patch-console:" not in text)


def post_summary(issue: Issue, title: str, markdown: str, cwd: str | None) -> str:
    """Creates the user's one comment for this recipe, or updates it. Returns its address."""
    mark = f"<!-- patch-console: {digest(title)} -->"
    me = _api(issue, "user")[0]["login"]
    own = [c for c in _comments(issue, cwd) if mark in (c.get("body") or "") and c["user"]["login"] == me]
    path = f"{_issues(issue)}/comments/{own[-1]['id']}" if own else f"{_issues(issue)}/{issue.number}/comments"
    posted = _api(issue, path, "--method", "PATCH" if own else "POST", body=f"{markdown}\n{mark}\n", cwd=cwd)
    return str(posted[0].get("html_url", issue.url))
