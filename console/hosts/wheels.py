"""pip, pytest and setuptools for a host that has none, packed from the controller's own."""

import functools
import io
import zipfile
from importlib import metadata

from console.errors import ConsoleError
from console.protocol.layout import PIP_FOLDER

_NAMES = (
    *("pytest", "pluggy", "iniconfig", "packaging", "pygments"),
    *("exceptiongroup", "tomli", "typing_extensions"),  # pytest needs these on Python 3.10
    *("setuptools", "wheel"),
)
_OF_THIS_INSTALL = ("INSTALLER", "REQUESTED", "RECORD", "WHEEL", "direct_url.json")
_WHEEL = "Wheel-Version: 1.0\nGenerator: patch-console\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


@functools.cache
def packed_wheels() -> bytes:
    """A zip with pip as it runs, and a wheel for each of the others."""
    files = {f"{PIP_FOLDER}/{path}": data for path, data in _files_of("pip").items()}
    files = {path: data for path, data in files.items() if ".dist-info/" not in path}
    for name in _NAMES:
        own, stem = _files_of(name), f"{name}-{metadata.version(name)}"
        info = next(path for path in own if path.endswith("/METADATA") and path.count("/") == 1)
        own[info.replace("METADATA", "WHEEL")] = _WHEEL.encode()
        record = info.replace("METADATA", "RECORD")
        own[record] = "".join(f'"{path}",,\n' for path in [*own, record]).encode()
        files[f"{stem}-py3-none-any.whl"] = _zipped(own, zipfile.ZIP_STORED)
    return _zipped(files, zipfile.ZIP_DEFLATED)


def _files_of(name: str) -> dict[str, bytes]:
    """Without what suits only this machine. tomli's binaries have their sources beside them."""
    try:
        paths = metadata.files(name) or []
    except metadata.PackageNotFoundError:
        paths = []
    if not paths:
        raise ConsoleError(f"The console's own Python has no {name}. Install the console again.")
    return {
        path.as_posix(): path.read_binary()
        for path in paths
        if path.parts[0] != ".." and path.suffix not in (".pyc", ".so", ".exe")
        if not (len(path.parts) == 2 and path.name in _OF_THIS_INSTALL)
    }


def _zipped(files: dict[str, bytes], compression: int) -> bytes:
    """The same files give the same bytes, and so the same layers."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, data in files.items():
            archive.writestr(zipfile.ZipInfo(path), data, compression)
    return buffer.getvalue()
