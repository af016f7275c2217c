"""Runners turn a judge's request into processes, and what those do into events.

`task.py` says what a runner must provide, and `table.py` lists the runners.
"""
