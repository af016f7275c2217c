"""A backward pass in which a parent task races the child that it started."""

import random


def child_task():
    if random.random() < 0.5:
        raise RuntimeError("grad can be implicitly created only for scalar outputs")
    raise RuntimeError("element 0 of tensors does not require grad")


def parent_task():
    raise RuntimeError("Simulated error")


def child_wins():
    return random.random() < 0.02


def backward():
    if child_wins():
        child_task()
    parent_task()
