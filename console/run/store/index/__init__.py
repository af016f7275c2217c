"""What the stored runs hold, in SQLite, so that thousands can be searched at once.

The runs are the truth. The index is brought up to date before each use, and may be deleted.
"""
