import sizekit


def flat_shape(shape):
    return (sizekit.product(shape),)
