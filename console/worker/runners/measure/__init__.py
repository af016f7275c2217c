"""Runs one process of a measure, and reads its numbers."""
