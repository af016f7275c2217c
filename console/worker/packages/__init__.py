"""Installs `packages` in layers over the host's Python. The workspace asks `supply.py`.

`side.py` reads what one side asks for, `stacks.py` decides which layers it gets, and `pip.py` does
the work. `projects.py` installs the tree's own folders, as part of its build.
"""
