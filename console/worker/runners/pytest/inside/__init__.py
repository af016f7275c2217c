"""Runs inside the process of pytest, and imports as little as it can."""
