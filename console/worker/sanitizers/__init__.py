"""Runs a process under a sanitizer, and reads what the tool found and whether it was on.

`runners/sanitized_run.py` uses them. Each tool has a file, and `tool.py` is their contract.
"""
