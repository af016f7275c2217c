"""Events, statuses, verdicts and statistics. Pure, and travels to hosts."""
