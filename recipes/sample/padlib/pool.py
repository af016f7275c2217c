def sum_pool(values, window, stride):
    starts = range(0, len(values) - window + 1, stride)
    return [sum(values[start : start + window]) for start in starts]
