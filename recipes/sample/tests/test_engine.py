import pytest
from padlib import engine


def test_parent_error_is_raised():
    with pytest.raises(RuntimeError, match="Simulated error"):
        engine.backward()
