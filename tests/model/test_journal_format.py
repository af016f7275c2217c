import pytest

from console.model import events as ev
from console.model.journal_format import decode, encode, encode_line, is_event
from console.model.vocabulary import Status

LAUNCHED = {"event": "Launched", "process": 1, "unit": "item:a", "tree": "t"}


def test_a_pass_is_a_bare_list():
    passed = ev.Result(process=1, test="t", status=Status.PASSED, ms=2, log_from=3, log_to=4)
    assert encode(passed) == [1, "t", "passed", 2, 3, 4]
    assert decode([1, "t", "passed", 2, 3, 4]) == passed
    assert decode([1, "t", "passed", 2, 3, 4]).status is Status.PASSED


@pytest.mark.parametrize(
    ("label", "side_label", "slot"), [("base", "base", 0), ("patched fix #2", "patched fix", 1)]
)
def test_the_releases_labels_give_the_side_and_slot(label, side_label, slot):
    event = decode(LAUNCHED | {"label": label})
    assert (event.side_label, event.slot) == (side_label, slot)


def test_the_releases_sentences_give_their_facts():
    hints = {"a.py": "no file has this test; nearest: b.py", "b.py": "selects nothing"}
    collected = {"event": "Collected", "process": 1, "tests": [], "unmatched": hints}
    assert decode(collected).without_file == ["a.py"]
    result = {"event": "Result", "process": 1, "test": "t", "status": "failed"}
    assert decode(result | {"message": "ImportError: no x"}).is_import_error
    assert not decode(result | {"message": "ValueError: ImportError"}).is_import_error


def test_no_fact_is_read_from_a_sentence_of_today():
    events = [
        ev.ProcessLaunched(1, "item:a", "t", "patched PR #7", side_label="patched PR #7", slot=0),
        ev.Collected(1, [], unmatched={"a.py": "no file"}, without_file=[]),
        ev.Result(1, "t", Status.FAILED, message="ImportError", is_import_error=False),
    ]
    assert [decode(encode(event)) for event in events] == events


def test_a_lines_type_is_told_without_decoding_it():
    lines = [
        encode_line(ev.Result(1, "t", Status.PASSED)),
        encode_line(ev.Result(1, "t", Status.FAILED, message="boom")),
        encode_line(ev.ArtifactKept(path="artifacts/a", size=1)),
        b"\0\0\0\n",  # as a power cut leaves it
    ]
    assert [is_event(line, ev.Result) for line in lines] == [True, True, False, False]
    assert [is_event(line, ev.ArtifactKept) for line in lines] == [False, False, True, False]
