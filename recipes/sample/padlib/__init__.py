"""A tiny tensor library with planted bugs, for the console's examples. It needs no GPU."""
