"""The ways to start a job's worker on a host and to ask after it. Travels to hosts.

`scheduler.py` says what a scheduler must provide, and `table.py` lists them.
"""
