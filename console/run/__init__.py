"""Plans a run, stores it, drives its jobs, and folds what they report."""
