"""Reads a bug report: which tests it calls failing, their errors, and its scripts.

`junit`, `pytest_output`, `unittest_output` and `prose` each read one format into `claims`.
`choosing` weighs those, and `findings` gives the whole answer.
"""
