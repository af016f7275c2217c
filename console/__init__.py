"""Prove that a patch fixes a bug, on the hosts where the bug shows."""

VERSION = "0.2.0"
