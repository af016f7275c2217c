"""What a launcher starts for each rank. It runs pytest as the worker tells it over a socket.

Launchers pass on neither standard input nor other descriptors, so those come over the socket too.
Each message is a line of JSON:

    worker            descriptors           command   signal…
    rank    variables             numbers                     exit code
"""

import json
import os
import socket
import subprocess
import threading
from typing import IO, Any

MAX_DESCRIPTORS = 16
# How torchrun, Open MPI, MPICH, MVAPICH and Slurm name a process's rank, and the number of ranks.
RANK_VARIABLES = {
    "RANK": "WORLD_SIZE",
    "OMPI_COMM_WORLD_RANK": "OMPI_COMM_WORLD_SIZE",
    "PMI_RANK": "PMI_SIZE",
    "MV2_COMM_WORLD_RANK": "MV2_COMM_WORLD_SIZE",
    "SLURM_PROCID": "SLURM_STEP_NUM_TASKS",
}


def tell(link: socket.socket, message: Any) -> None:
    link.sendall(json.dumps(message).encode() + b"\n")


def main(address: str) -> None:
    link = socket.socket(socket.AF_UNIX)
    link.connect(address)
    names = [*RANK_VARIABLES, *RANK_VARIABLES.values()]
    tell(link, {name: os.environ[name] for name in names if name in os.environ})
    fds = socket.recv_fds(link, 1, MAX_DESCRIPTORS)[1]
    if not fds:  # the worker has given up
        return
    output, *others = fds
    tell(link, others)
    orders = link.makefile("rb")
    argv, variables = json.loads(orders.readline())
    # MPICH reaches its ranks through a descriptor, so none is closed.
    child = subprocess.Popen(
        argv,
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        close_fds=False,
    )
    threading.Thread(target=_pass_signals_on, args=(orders, child), daemon=True).start()
    tell(link, child.wait())
    os._exit(0)  # any other code would have the launcher kill ranks that have yet to report


def _pass_signals_on(orders: IO[bytes], child: "subprocess.Popen[bytes]") -> None:
    try:
        for line in orders:
            child.send_signal(int(line))
    finally:
        child.kill()
