import pytest

from console.run.control import returns


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(returns, "WAITS_BEFORE_TRIES", (0, 0, 0))
