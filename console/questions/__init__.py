"""The kinds of question that a recipe can ask: items, sweeps and checks. Pure; travels to hosts.

`kind.py` says what a kind must provide, `table.py` lists the kinds, and `check.py` is the smallest.
"""
