"""The ways to get a machine for a run, and to give it back. They run on the controller.

`provider.py` says what a provider must do, and `table.py` lists them.
"""
