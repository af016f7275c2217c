"""Runs on disk, and their state as read from there. See docs/internals/stored-runs.md."""
