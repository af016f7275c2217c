"""Runs on disk, and their state as read from there. docs/architecture.md describes the format."""
