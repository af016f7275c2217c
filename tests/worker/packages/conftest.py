import base64
import functools
import http.server
import threading

import pytest

from tests.support.packages import BAD, GOOD, PASSWORD, forget_pip_settings
from tests.support.wheels import write_wheel


@pytest.fixture(autouse=True)
def wheels(project):
    """kit 1 works, and kit 2 does not."""
    forget_pip_settings(project)
    write_wheel(project.root / "wheels", "kit", "1", GOOD)
    write_wheel(project.root / "wheels", "kit", "2", BAD)
    return project.root / "wheels"


@pytest.fixture
def index(project):
    """A site with the folder `site`, which wants a password."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            login = base64.b64encode(f"me:{PASSWORD}".encode()).decode()
            if self.headers["Authorization"] == f"Basic {login}":
                super().do_GET()
            else:
                self.send_error(403)

        def log_message(self, *_):
            pass

    handler = functools.partial(Handler, directory=project.root / "site")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://me:{PASSWORD}@127.0.0.1:{server.server_port}"
        server.shutdown()
