"""The vocabulary, and the records that describe a job and what happened in it. Travels to hosts."""
