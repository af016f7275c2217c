"""Reads a bug report: which tests it calls failing, their errors, and its scripts."""
