"""Which of a patch's changed lines run in tests that pass, and whether that is enough."""
