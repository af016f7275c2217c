"""From TOML to a checked, typed recipe."""
