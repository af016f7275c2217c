"""Where a submodule may be fetched from."""

import functools
import os
import posixpath
import re
from typing import NamedTuple

from console.trees.filling.clone import Clone
from console.trees.refs import Refs
from console.trees.repository import Repository

# What a relative URL cannot leave, so a site's credentials never go to another.
_SITE = re.compile(r"[\w+.-]+://[^/]*|[^/]+:|")
_USUAL = re.compile(r"(https?|ssh|git)://|[\w.@-]+:(?![:/])")  # the others start a helper


class Url(NamedTuple):
    text: str
    is_users: bool  # if not, git's limits for submodules hold: no local path, and no helper

    @property
    def is_local(self) -> bool:
        return self.text.startswith(("/", "file://"))

    @property
    def site(self) -> str:
        found = _SITE.match(self.text)
        return found[0] if found else ""

    def leading_to(self, url: str) -> str:
        if not url.startswith(("./", "../")):
            return url
        path, mark, query = self.text.removeprefix(self.site).partition("?")
        return self.site + posixpath.normpath(posixpath.join(path, url)) + mark + query


class Place:
    """The project's own repository, at the top of those of its submodules."""

    path = ""

    def __init__(self, git: Repository, clone: Clone) -> None:
        self.git = git
        self.clone = clone

    @functools.cached_property
    def urls(self) -> list[Url]:
        """A fork may lack the submodules that lie beside its upstream, so each remote counts."""
        urls = list(filter(None, Refs(self.git).remote_urls())) or [str(self.clone.root)]
        return [Url(self._from_root(url), is_users=True) for url in urls]

    def _from_root(self, url: str) -> str:
        return url if Url(url, True).site else os.path.normpath(self.clone.root / url)

    def setting(self, key: str) -> str:
        return self.git.attempt("config", key) or ""

    def vouches_for(self, url: str) -> bool:
        """Whether this line of `.gitmodules` is the user's own, and not from a patch or a site."""
        is_a_copy = not self.git.source.objects  # of a `repo` that is a URL
        if is_a_copy and not self.urls[0].is_local:
            return False
        shared = Refs(self.git).shared_with_default("HEAD")
        settings = _read(self.git, f"{shared}:.gitmodules") if shared else {}
        return any(key.endswith(".url") and value == url for key, value in settings.items())


class Submodule(Place):
    """`modules` is the blob of its parent's `.gitmodules`, which is read only if it must be."""

    def __init__(self, parent: Place, path: str, modules: str) -> None:
        super().__init__(parent.git, parent.clone)
        self.path = posixpath.join(parent.path, path)
        self._parent = parent
        self._own_path = path
        self._modules = modules

    @functools.cached_property
    def _declared(self) -> dict[str, str]:
        return _read(self.git, self._modules) if self._modules else {}

    @functools.cached_property
    def section(self) -> str:
        """Such as `submodule.NAME`. Empty if `.gitmodules` does not name it."""
        keys = [key for key, value in self._declared.items() if value.rstrip("/") == self._own_path]
        return next((key.removesuffix(".path") for key in keys if key.endswith(".path")), "")

    @property
    def is_wanted(self) -> bool:
        """As for `git submodule update`. Projects turn that off for large or private ones."""
        key = f"{self.section}.update"
        return (self._parent.setting(key) or self._declared.get(key)) != "none"

    @functools.cached_property
    def urls(self) -> list[Url]:
        """The user's own first. A patch may have moved it to a fork, so the side's counts too."""
        parent, key = self._parent, f"{self.section}.url"
        own = [parent.setting(key) if self.section else "", self.setting("remote.origin.url")]
        urls = {self._from_root(url): True for url in own if url}
        if declared := self._declared.get(key):
            for base in parent.urls or [Url("", False)]:
                url = Url(base.leading_to(declared), False)
                is_usual = url.is_local or bool(_USUAL.match(url.text))
                urls.setdefault(url.text, is_usual and parent.vouches_for(declared))
        return [Url(*pair) for pair in urls.items()]

    def setting(self, key: str) -> str:
        files = [str(folder / "config") for folder in self.clone.at(self.path)]
        return (self.git.attempt("config", "-f", files[0], key) or "") if files else ""

    def vouches_for(self, url: str) -> bool:
        return bool(self.urls) and all(own.is_local and own.is_users for own in self.urls)


def _read(git: Repository, blob: str) -> dict[str, str]:
    listing = git.execute("config", "--no-includes", "-z", "--list", "--blob", blob).output
    pairs = [entry.partition("\n") for entry in os.fsdecode(listing).split("\0")]
    return {key: value for key, _, value in pairs if key.startswith("submodule.")}
