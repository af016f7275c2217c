"""Everything that contacts a host: following a run, opening a shell, probing and cleaning."""
