"""Shape checks of the six pad-backward ops. A shape is (batch, channel, *spatial)."""


def padded(shape, pad):
    return (*shape[:2], *(size + 2 * pad for size in shape[2:]))


def _check_channel(grad, shape):
    if grad[1] != shape[1]:
        raise RuntimeError(f"grad_output channel unexpected. Expected: {shape[1]}, Got: {grad[1]}")


def _check_spatial(grad, shape, pad):
    if grad[2:] != padded(shape, pad)[2:]:
        raise RuntimeError("grad_output size unexpected")


def reflection_pad1d_backward(grad, shape, pad):
    _check_channel(grad, shape)
    _check_spatial(grad, shape, pad)
    return shape


def reflection_pad2d_backward(grad, shape, pad):
    _check_spatial(grad, shape, pad)
    return shape


def reflection_pad3d_backward(grad, shape, pad):
    _check_channel(grad, shape)
    _check_spatial(grad, shape, pad)
    return shape


def replication_pad1d_backward(grad, shape, pad):
    _check_channel(grad, shape)
    _check_spatial(grad, shape, pad)
    return shape


def replication_pad2d_backward(grad, shape, pad):
    if grad[1] != shape[1]:
        raise RuntimeError("grad_output width unexpected")
    _check_spatial(grad, shape, pad)
    return shape


def replication_pad3d_backward(grad, shape, pad):
    if grad[1] != shape[1]:
        raise RuntimeError("grad_output depth unexpected")
    _check_spatial(grad, shape, pad)
    return shape
