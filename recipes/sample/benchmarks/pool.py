import timeit
from functools import partial

from padlib.pool import sum_pool

VALUES = list(range(4096))

for window, stride in [(256, 1), (64, 2), (4, 256)]:
    pool = partial(sum_pool, VALUES, window, stride)
    seconds = min(timeit.repeat(pool, number=2, repeat=5)) / 2
    print(f"window={window},stride={stride}: {seconds * 1e6:.2f} us")
