"""Home, as a board: what it finds out in the background, and how each pane reads."""
