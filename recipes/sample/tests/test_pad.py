import pytest
from padlib import pad

OPS = [f"{kind}_pad{dims}d" for kind in ("reflection", "replication") for dims in (1, 2, 3)]


def prepare(op):
    shape = (2, 4) + (8,) * int(op[-2])
    return getattr(pad, f"{op}_backward"), shape, pad.padded(shape, 1)


@pytest.mark.parametrize("op", OPS)
def test_backward_shape(op):
    backward, shape, grad = prepare(op)
    assert backward(grad, shape, 1) == shape


@pytest.mark.parametrize("op", OPS)
def test_channel_mismatch(op):
    backward, shape, grad = prepare(op)
    with pytest.raises(RuntimeError, match="channel unexpected"):
        backward((2, 5, *grad[2:]), shape, 1)


@pytest.mark.parametrize("op", OPS)
def test_size_mismatch(op):
    backward, shape, grad = prepare(op)
    with pytest.raises(RuntimeError, match="size unexpected"):
        backward((*grad[:-1], 99), shape, 1)
