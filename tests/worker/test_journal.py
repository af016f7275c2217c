from console.evidence import events as ev
from console.evidence.secrets import Secrets
from console.worker.journal import Channel, Journal
from console.worker.layout import JobFolder


def test_a_secret_that_comes_in_pieces_is_masked(tmp_path):
    folder = JobFolder(tmp_path)
    journal = Journal(folder, Secrets({"***A_KEY***": "hunter2hunter2"}))
    channel = Channel(journal, "base")
    for piece in (b"is hunter", b"2hun", b"ter2 \xc3", b"\xa9\n"):
        channel.feed(piece)
        channel.end_line(more_may_come=True)
    journal.flush()
    assert folder.output.read_text() == "base\tis \nbase\t***A_KEY*** \nbase\té\n"


def test_a_torn_last_line_is_dropped(tmp_path):
    folder = JobFolder(tmp_path)
    Journal(folder, Secrets()).emit(ev.Notice("kept"))
    with open(folder.events, "ab") as file:
        file.write(b'{"event":"Later","x":1}\n{"event":"Noti')
    Journal(folder, Secrets()).emit(ev.Notice("next"))
    assert Journal(folder, Secrets()).ledger.notices == ["kept", "next"]
