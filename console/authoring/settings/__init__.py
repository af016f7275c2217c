"""What `console setup` does: proposes a project's settings, writes them, and tries them."""
