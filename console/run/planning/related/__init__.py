"""Finds the tests that bear on a change, and says why each does."""
