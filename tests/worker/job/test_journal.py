from console.base.secrets import Secrets
from console.model import events as ev
from console.protocol.layout import JobFolder
from console.worker.job.journal import Journal
from console.worker.job.output import OutputWriter


def test_a_secret_that_comes_in_pieces_is_masked(tmp_path):
    folder = JobFolder(tmp_path)
    journal = Journal(folder, Secrets({"***A_KEY***": "hunter2hunter2"}))
    output = OutputWriter(journal, "base")
    for piece in (b"is hunter", b"2hun", b"ter2 \xc3", b"\xa9\n"):
        output.feed(piece)
        output.end_line(more_may_come=True)
    journal.flush()
    assert folder.output.read_text() == "base\tis \nbase\t***A_KEY*** \nbase\té\n"


def test_a_torn_last_line_is_dropped(tmp_path):
    folder = JobFolder(tmp_path)
    Journal(folder, Secrets()).emit(ev.Notice("kept"))
    with open(folder.events, "ab") as file:
        file.write(b'{"event":"Later","x":1}\n{"event":"Noti')
    Journal(folder, Secrets()).emit(ev.Notice("next"))
    assert Journal(folder, Secrets()).evidence.notices == ["kept", "next"]
