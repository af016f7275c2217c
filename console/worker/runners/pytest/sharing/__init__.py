"""Items with the same files and settings share an import, and keep the verdicts they have alone.

`group.py` runs their turns. `member.py` holds one item's results back until they can be trusted,
and `doubts.py` settles those that are left.
docs/verdicts.md, under "Items that share an import", gives the rules.
"""
