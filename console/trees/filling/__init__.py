"""Puts the files of submodules in place of their commits, and LFS files in place of pointers.

All that comes later, from a patch's sides to a bundle, then sees plain files. `filler.py` leads.
"""
