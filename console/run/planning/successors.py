"""Where a patch moves the tests that an item names, so that the item follows them."""

from console.model.job import Question
from console.model.test_ids import Entry, covers, parse_entry
from console.trees.edited_tests import Move


def successors_of(question: Question, moves: list[Move]) -> list[str]:
    """As entries."""
    successors = []
    for move in moves:
        for entry in map(parse_entry, question.tests):
            if _names(entry, move):
                successors.append("::".join([move.new_path, *move.new]))
    return [entry for entry in dict.fromkeys(successors) if entry not in question.tests]


def _names(entry: Entry, move: Move) -> bool:
    path = entry.path.removeprefix("./").rstrip("/")
    if path and not (covers(path, move.old_path) or move.old_path.endswith(f"/{path}")):
        return False
    if not entry.names or covers(entry.text, move.old_path):
        return True
    # PyTorch appends a device to a class's name, and a device and a dtype to a function's.
    last = entry.names[-1]
    return f"{last}_".startswith(f"{move.old[-1]}_") or any(map(last.startswith, move.old[:-1]))
