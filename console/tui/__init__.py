"""The terminal app. It shows the same run state as the headless command, and decides nothing."""
