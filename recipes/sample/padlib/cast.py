from padlib.dtypes import SIZES

KERNELS = {"float32", "float16"}


def cast_bytes(count, dtype):
    size = SIZES[dtype]
    if dtype not in KERNELS:
        raise NotImplementedError(f"cast is not implemented for {dtype}")
    return count * size
