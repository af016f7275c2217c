"""Runs on the host, on the standard library of Python 3.9.

It is uploaded under another package name, so that a project may have a `console` of its own:
all imports here are relative.
"""
