"""Plumbing that knows nothing of patches or tests. Travels to hosts."""
