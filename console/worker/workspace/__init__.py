"""Puts each side in place on the host: its files, and its build or overlay."""
