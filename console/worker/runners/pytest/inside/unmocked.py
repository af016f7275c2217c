"""The functions that the plugin needs between tests, as they were before any test was imported.

A class or a module may leave a mock in place meanwhile. Tools such as freezegun also replace the
names that other modules have imported, but not the attributes of a class.
"""

import hashlib
import json
import os
import time
from typing import Any


class Real:
    abspath: Any = staticmethod(os.path.abspath)
    dumps = staticmethod(json.dumps)
    exit = staticmethod(os._exit)
    fork = staticmethod(os.fork)
    getpid = staticmethod(os.getpid)
    loads = staticmethod(json.loads)
    lseek = staticmethod(os.lseek)
    now_ns = staticmethod(time.perf_counter_ns)
    open: Any = staticmethod(open)
    read = staticmethod(os.read)
    sha256 = staticmethod(hashlib.sha256)
    waitpid = staticmethod(os.waitpid)
    write = staticmethod(os.write)


def write_all(fd: int, data: bytes) -> None:
    while data:
        data = data[Real.write(fd, data) :]
