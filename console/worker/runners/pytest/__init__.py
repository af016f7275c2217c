"""The runner for pytest. pytest collects, and the worker selects and says what to run.

Long lists of ids are slow on pytest's command line, and one missing id there runs nothing.
"""
