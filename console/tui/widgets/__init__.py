"""Widgets. Users' text always reaches them as `Text`, never as markup."""
