import pytest
from padlib.attention import attend


@pytest.mark.parametrize("backend", ["math", "flash", "ck"])
@pytest.mark.parametrize("length", [64, 100])
def test_attend(length, backend):
    assert attend(length, backend) == length
