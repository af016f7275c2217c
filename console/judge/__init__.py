"""What every kind of question is judged with. Pure: no files and no processes. Travels to hosts."""
