"""Which GitHub site an issue lies on, when its name does not say. Company sites are private."""

import re
import subprocess

from console.errors import ConsoleError

PUBLIC_SITE = "github.com"
_REMOTE = re.compile(r"(?:([\w+]+)://)?(?:[^/@]*@)?([\w.-]+)(?::\d+)?[:/]/?(.+?)(?:\.git)?/?")
# Its own other names, and the usual SSH alias for a second account, which no real host can have.
_PUBLIC_NAMES = re.compile(r"((www|ssh)\.)?github\.com([-_]\w+)*")
UNKNOWN_SITE = "?"


def site_of_issue(issue: str, remotes: list[str]) -> str:
    """That of the remote with the issue's repository, or else the one that all remotes are on.

    Empty for a URL, and where no remote is on any site. UNKNOWN_SITE where they disagree.
    """
    return _find(issue, remotes)[0]


def sure_site(issue: str, remotes: list[str]) -> str:
    """The same, but empty where the remotes may only be mirrors, on a site that is no GitHub."""
    site, has_repository = _find(issue, remotes)
    return site if site == PUBLIC_SITE or (has_repository and site != UNKNOWN_SITE) else ""


def _find(issue: str, remotes: list[str]) -> tuple[str, bool]:
    repository = issue.partition("#")[0].strip().lower()
    sites = set()
    for url in remotes if issue and "://" not in issue else ():
        found = _REMOTE.fullmatch(url)
        if not (found and ":" in url) or found[1] == "file":
            continue
        site = _site_of(found[2].lower(), is_ssh=not (found[1] or "").startswith("http"))
        if "/" not in repository or found[3].lower() == repository:
            return site, True
        sites.add(site)
    return UNKNOWN_SITE if len(sites) > 1 else "".join(sites), False


def require_known(site: str, issue: str) -> str:
    if site == UNKNOWN_SITE:
        raise ConsoleError(f"Cannot tell which site {issue} lies on. Give the issue's whole URL.")
    return site or PUBLIC_SITE


def _site_of(host: str, is_ssh: bool) -> str:
    is_an_alias = "." not in host or host.startswith(f"{PUBLIC_SITE}-")
    if is_ssh and is_an_alias:
        host = _behind_alias(host)
    if _PUBLIC_NAMES.fullmatch(host):
        return PUBLIC_SITE
    return host if "." in host or not is_ssh else UNKNOWN_SITE


def _behind_alias(alias: str) -> str:
    try:
        done = subprocess.run(
            ["ssh", "-G", "--", alias], capture_output=True, text=True, stdin=subprocess.DEVNULL
        )
    except FileNotFoundError:
        return alias
    found = re.search(r"^hostname (\S+)", done.stdout, re.MULTILINE)
    return found[1].lower() if found else alias
