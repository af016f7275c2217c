"""What one node cannot show: a second cluster, and locks that other nodes do not see."""

import os

import pytest

from console.base.codec import to_data
from console.base.files import write_json
from console.protocol.calls import Start
from console.protocol.layout import JobFolder
from console.schedulers.scheduler import SchedulerError
from console.schedulers.slurm import Slurm
from console.schedulers.table import has_worker
from console.worker.workspace.loan import LOAN_FILE, Loan, living_borrower, start_of_worker
from tests.support import gpus

COMMANDS = {
    "sbatch": "echo '42;far'",
    "squeue": """case "$*$SQUEUE_USERS" in
        *--clusters=far*42*%R) echo 'CLUSTER: far'; cat $QUEUE/state ;;
        *) echo 'Invalid job id' >&2; exit 1 ;; esac""",
    "scancel": 'echo "$*" > $QUEUE/cancelled',
}


@pytest.fixture
def queue(tmp_path, monkeypatch):
    for name, script in COMMANDS.items():
        gpus.install(tmp_path / "bin", name, f"#!/bin/sh\n{script}\n")
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("QUEUE", str(tmp_path))
    monkeypatch.setenv("SQUEUE_USERS", "other")
    (tmp_path / "state").write_text("RUNNING node1")
    return tmp_path


def started(folder):
    Slurm(JobFolder(folder)).start(Start())
    JobFolder(folder).started.touch()
    return Slurm(JobFolder(folder))


def test_the_clusters_name_is_kept(queue):
    job = started(queue)
    assert job.is_at_work()
    job.cancel()
    assert (queue / "cancelled").read_text() == "--clusters=far 42\n"


def test_a_job_whose_lock_looks_free_keeps_its_folder_and_its_checkout(queue):
    job = started(queue)
    loan = Loan(
        "abc", None, "", "", {}, f"{queue}/", [], worker_started=start_of_worker(job.folder)
    )
    write_json(queue / LOAN_FILE, to_data(loan._replace(worker_started=1)))
    assert not living_borrower(queue)  # a later worker, which may be waiting for the checkout
    write_json(queue / LOAN_FILE, to_data(loan))
    assert has_worker(job.folder) and living_borrower(queue) == queue.name
    (queue / "state").write_text("NODE_FAIL node1")
    assert not has_worker(job.folder) and not living_borrower(queue)


def test_a_queue_that_never_answers_is_given_up(project, queue):
    path = gpus.install(queue / "bin", "squeue", "#!/bin/sh\nexit 1")
    done = project.with_bug().run(host=path + "slurm = []\nreconnect_timeout = 0.1")
    assert done.code == 3 and "42 on far: the queue does not answer" in done.item["detail"]


def test_a_job_without_an_id_is_looked_for_on_its_cluster(queue):
    gpus.install(queue / "bin", "sbatch", "#!/bin/sh\nexit 1")
    job = Slurm(JobFolder(queue))
    with pytest.raises(SchedulerError):
        job.start(Start(options=["-M", "far"]))
    job.cancel()
    assert (queue / "cancelled").read_text() == f"--clusters=far --name=console-{queue.name}\n"
