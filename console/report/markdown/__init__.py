"""The summary for a pull request. `summary.py` puts its parts together."""
