"""The runner for pytest. Its reference is plain pytest, given one item alone, up to its exit.

How one test gets from a request to a result:

1. `runner.py` gets a task, which is a judge's request with its tree in place.
2. `execution.py` asks `agenda.py` which tests lack a result, and `pool.py` for a session.
3. The pool starts `process.py` with the arguments from `spec.py`. In that process, `inside/` runs
   pytest, which collects and then waits. `messages.py` lists what the two say to each other.
4. `selection.py` picks the question's tests from the collection. The worker selects, since long
   lists of ids are slow on pytest's command line, and one missing id there runs nothing.
5. `session.py` orders those tests, and turns what it hears into results: one for each test that
   begins, also if the process crashes or hangs in it.
6. `execution.py` gives each result to the recorder, which writes the journal.

`budget.py` says which files a sweep imports, and where it ends. Under a launcher, `ranks.py` takes
the place of the one process.

All else makes that cheap, or checks a shortcut:

- A process stops before it holds a device or a thread (`inside/stop_point.py`). There it can wait
  for its turn, or be forked for each of several items (`shared_import.py`).
- A result that a shortcut or an earlier test may have caused goes to `referee.py`.
"""
