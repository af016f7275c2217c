"""Makes a commit of every side, without touching the user's work tree, index or refs."""
