"""Has gcov's counters written when Python leaves by `os._exit`, as a fork of multiprocessing does.

`sitecustomize.py` starts it with Python, so it too imports only the standard library. It notes
which processes still owe their counters, for `../line_counters.py`.
"""

from __future__ import annotations

import atexit
import contextlib
import mmap
import os
import struct
from typing import NoReturn

VARIABLE = "CONSOLE_COUNTERS"  # the folder for the notes
PYTEST_VARIABLE = "CONSOLE_COUNTERS_OF_PYTEST"
OWES, CLEAR = b"owes", b"clear"
_WRITERS = (b"__gcov_exit", b"__gcov_dump")  # of GCC and of clang
_HEADER = struct.Struct("<16xH22xQ10xHH")  # the file's type, and where its sections are listed
_SECTION = struct.Struct("<4xI16xQQI")  # its type, offset and size, and where its names are
_SYMBOL = struct.Struct("<I4xQ8x")  # its name and address
_SHARED_OBJECT, _SYMBOL_TABLE = 3, 2


def watch(folder: str) -> None:
    # Tests may mock any of these.
    leave, process_id, open_fd, write, close = os._exit, os.getpid, os.open, os.write, os.close

    def note(state: bytes) -> None:
        with contextlib.suppress(OSError):
            fd = open_fd(f"{folder}/{process_id()}", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
            write(fd, state)
            close(fd)

    def is_spare() -> bool:
        """The console kills processes of pytest that it no longer needs."""
        return bool(os.environ.get(PYTEST_VARIABLE)) and "PYTEST_CURRENT_TEST" not in os.environ

    def _exit(status: int) -> NoReturn:
        with contextlib.suppress(Exception):
            note(CLEAR if _write_counters() else OWES)
        leave(status)

    if is_spare():
        note(CLEAR)
    os.register_at_fork(after_in_child=lambda: note(CLEAR if is_spare() else OWES))
    atexit.register(note, CLEAR)
    os._exit = _exit


def _write_counters() -> bool:
    """Each library has a writer of its own, and does not export it. False if none is found.

    C's `exit` would call them, but also destructors that wait for threads which a fork lacks.
    """
    import ctypes

    starts: dict[bytes, int] = {}  # by file
    with open("/proc/self/maps", "rb") as maps:
        for line in maps:
            addresses, rights, offset, _, _, *path = line.rstrip(b"\n").split(None, 5)
            if path and b".so" in path[0] and rights.endswith(b"p") and not int(offset, 16):
                starts.setdefault(path[0], int(addresses.partition(b"-")[0], 16))
    has_written = False
    for file, start in starts.items():
        with contextlib.suppress(OSError, ValueError, IndexError, struct.error):
            if address := _writer_in(file):
                ctypes.CDLL(os.fsdecode(file), os.RTLD_NOLOAD)  # it may be mapped only as data
                ctypes.PYFUNCTYPE(None)(start + address)()
                has_written = True
    return has_written


def _writer_in(path: bytes) -> int:
    """Its address from the library's start. A stripped library names none."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        kind, table, entry_size, count = _HEADER.unpack_from(data)
        if data[:6] != b"\x7fELF\x02\x01" or kind != _SHARED_OBJECT:
            return 0
        sections = [_SECTION.unpack_from(data, table + n * entry_size) for n in range(count)]
        for _, offset, size, link in (one for one in sections if one[0] == _SYMBOL_TABLE):
            _, names, names_size, _ = sections[link]
            for writer in _WRITERS:
                if (at := data.find(writer + b"\0", names, names + names_size)) >= 0:
                    symbols = _SYMBOL.iter_unpack(data[offset : offset + size])
                    return next((address for name, address in symbols if name == at - names), 0)
    return 0
