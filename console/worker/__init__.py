"""Runs only on a host. The controller uploads it, and never imports it.

`agent.py` answers the controller, `main.py` does one job, and `loop.py` is that job's heart.
"""
