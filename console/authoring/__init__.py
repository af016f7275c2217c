"""Helps to write a recipe: from a bug report, a branch or an example. Also talks to GitHub."""
