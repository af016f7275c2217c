import pytest
from padlib import device


def test_take_out_of_range():
    with pytest.raises(IndexError):
        device.take([1, 2, 3], [7])


def test_take_in_range():
    assert device.take([1, 2, 3], [2, 0]) == [3, 1]
