"""Copied into each layer. Its Python runs it as it starts, after the layer's own `.pth` files."""

import site
import sys
from importlib import machinery


def inherit(folders: "list[str]", hidden: "dict[str, list[str]]") -> None:
    """`hidden` is as in `replaced.py`."""
    if hidden:
        _hide(hidden)
    own = [finder for finder in sys.meta_path if not finder.__module__.startswith("_frozen")]
    for folder in folders:
        site.addsitedir(folder)
    # An editable install here must win over the host's copy of the same package.
    sys.meta_path[:] = own + [finder for finder in sys.meta_path if finder not in own]


def _hide(hidden: "dict[str, list[str]]") -> None:
    class Finder(machinery.FileFinder):
        def find_spec(self, fullname: str, target: object = None) -> "machinery.ModuleSpec | None":
            modules = (name.partition(".")[0] for name in hidden[self.path] if name[-4:] != ".pth")
            return None if fullname.rpartition(".")[2] in modules else super().find_spec(fullname)

    def finder_for(folder: str) -> Finder:
        if folder not in hidden:
            raise ImportError  # the next hook gets it
        return Finder(
            folder,
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
            (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
        )

    def read_pth_file(folder: str, name: str, known: "set[str] | None") -> object:
        return None if name in hidden.get(folder, ()) else read(folder, name, known)

    sys.path_hooks.insert(0, finder_for)
    sys.path_importer_cache.clear()
    read = site.addpackage
    vars(site)["addpackage"] = read_pth_file
