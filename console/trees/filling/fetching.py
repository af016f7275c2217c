"""Fetches a submodule's commit that the clone lacks. It asks nothing, and never waits for long."""

import re
import time

from console.base.files import digest, remove
from console.base.git import init_variables
from console.base.locks import locked
from console.base.secret_values import secrets_in_urls, without_credentials
from console.base.text import shorten
from console.trees.filling.store import Store
from console.trees.filling.urls import Url
from console.trees.repository import Repository

SILENT_SECONDS = 20.0
COSTLY_SECONDS = 0.25  # a failure that is quicker is not remembered
PAUSE_SECONDS = 3600
_FETCH = ["-c", "fetch.unpackLimit=1", "fetch", "--progress", "--no-tags"]
_NEEDS_ALL = re.compile("unadvertised object|does not support shallow")  # old and plain servers
_UNREACHABLE = re.compile("no answer|timed out|resolve host|unreachable", re.IGNORECASE)
_LOGIN = re.compile(r"(?<=://)\S*@")


class NotFetched(Exception):
    pass


class Fetcher:
    """`insists`: it also tries what has failed in a run of late."""

    def __init__(self, store: Store, insists: bool) -> None:
        self._store = store
        self._counts_from = time.time() - (0 if insists else PAUSE_SECONDS)

    def fetch(self, url: Url, commit: str) -> str:
        """Returns the commit's tree, which is then in the store."""
        keys = (url.site, url, [url, commit])
        of_site, of_url, of_commit = (f"failed-{digest(key)}" for key in keys)
        for name in (of_site, of_url, of_commit):
            when, said = self._store.recall(name) or (0, "")
            if self._counts_from <= when <= time.time():
                raise NotFetched(f"{said} It is tried again after an hour, or with --fetch.")
        started = time.monotonic()
        try:
            return self._fetch(url, commit)
        except NotFetched as error:
            said = str(error)
            name = of_commit if commit[:12] in said else of_url
            if _UNREACHABLE.search(said) and not url.is_local:
                name = of_site
            if time.monotonic() - started > COSTLY_SECONDS and not url.is_local:
                self._store.note(name, [time.time(), said])
            raise

    def _fetch(self, url: Url, commit: str) -> str:
        if url.text.startswith("-") or re.search(r"[\0-\x1f]|%0[ad]", url.text, re.IGNORECASE):
            raise NotFetched("Its URL is not valid.")
        source = self._store.git.source
        # It is kept, so that only what differs comes for a further commit.
        folder = self._store.folder / f"remote-{digest(without_credentials(url.text))}"
        folder.mkdir(exist_ok=True)
        git = Repository(source._replace(root=str(folder), objects=""))
        git.set_privately("remote.origin.url", url.text)
        env = {} if url.is_users else {"GIT_PROTOCOL_FROM_USER": "0"}
        with locked(folder / "in-use"):
            for leftover in [*folder.glob("*.lock"), *folder.glob("objects/pack/tmp_*")]:
                remove(leftover)
            git("init", "-q", "--bare", "--template=", env=init_variables(source.object_format))
            one = ["--depth=1", "origin", f"{commit}:refs/commits/{commit}"]
            for wanted in (
                one,
                ["origin", "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"],
            ):
                said = git.unattended(*_FETCH, *wanted, env=env, patience=SILENT_SECONDS)
                if not _NEEDS_ALL.search(said):
                    break
            remove(folder / "FETCH_HEAD")  # it repeats the URL
        if tree := self._store.copy(commit, [folder]):
            return tree
        raise NotFetched(_in_brief(said, url, commit))


def _in_brief(said: str, url: Url, commit: str) -> str:
    if "not our ref" in said:
        said = ""
    lines = re.findall(r"^(?:fatal|error|ssh): (.*)", said.replace("\r", "\n"), re.MULTILINE)
    text = lines[0].rstrip(".") if lines else f"it has no commit {commit[:12]}"
    text = _LOGIN.sub("", text)
    for _, secret in secrets_in_urls(url.text):
        text = text.replace(secret, "***")
    return f"Its remote failed: {shorten(text, 200)}."
