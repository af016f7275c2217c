"""From TOML to a typed recipe, and from a bug report to a draft of one."""
