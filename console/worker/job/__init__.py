"""What a running job has, whatever it runs: its journal, its processes, and a way to be stopped."""
