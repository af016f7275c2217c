"""Markdown, JSON, JUnit, HTML and patch series, from a run's state."""
