"""The host's GPUs: finding, leasing, pinning and checking them.

`vendor.py` says what a vendor must provide, and `table.py` lists the vendors.
"""
