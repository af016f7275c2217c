"""A simulated device. After one bad access it fails every launch, as a real one does."""

_wedged = False


def launch(reads, size):
    global _wedged
    if _wedged:
        raise RuntimeError("CUDA error: an illegal memory access was encountered")
    _wedged = any(position >= size for position in reads)


def take(values, positions):
    launch(positions, len(values))
    return [values[position] if position < len(values) else 0 for position in positions]
