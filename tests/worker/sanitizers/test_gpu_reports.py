"""Reports that only a GPU gives, in the forms that the tools' manuals show."""

import pytest

from console.worker.sanitizers.table import TOOLS
from console.worker.sanitizers.tool import Remains
from tests.support import gpus
from tests.support.marks import inline
from tests.support.project import FIX, item

pytestmark = inline

INVALID = """Invalid __global__ read of size 4 bytes
    at void pad<float>(float *, int)+0x1c0 in pad.cu:12
    by thread (3,0,0) in block (0,0,0)
    Address 0x7f0000000010 is out of bounds
    Saved host backtrace up to driver entry point at kernel launch time
"""
OLDER = "Invalid __shared__ write of size 2 bytes\n    at 0x90 in /src/pad.cu:12:pad(int *)\n"
RACE = """Warning: Race reported between Write access at scan(int *)+0x90 in scan.cu:4
    and Read access at scan(int *)+0x100 in scan.cu:9 [8 hazards]
RACECHECK SUMMARY: 1 hazard displayed (0 errors, 1 warning)"""
BARRIER = "Barrier error detected. Divergent thread(s) in warp\n    at scan(int *)+0xf0 in a.cu:7\n"
DIED = "Error: process didn't terminate successfully\n"
NO_CUDA = "Target application terminated before first instrumented API call\n"
UNTRACKED = "Internal Sanitizer Error: The Sanitizer encountered an error while launching pad\n"
NONE = "ERROR SUMMARY: 0 errors"


def log(text):
    return "".join(f"========= {line}\n" for line in ["COMPUTE-SANITIZER", *text.split("\n")])


def read(tool, folder, printed=""):
    remains = Remains(folder, {}, printed, lambda name: None, [])
    proof = TOOLS[tool].proof(remains)
    state = "fault" if proof.fault else "doubt" if proof.doubt else "on"
    return [finding.message for finding in TOOLS[tool].findings(remains)], state


@pytest.mark.parametrize(
    ("text", "findings", "state"),
    [
        (NONE, [], "on"),
        (f"Target application returned an error\n{NONE}", [], "on"),
        (
            f"{INVALID}ERROR SUMMARY: 1 error",
            ["Invalid __global__ read of size 4 bytes in void pad<float>(float *, int)"],
            "on",
        ),
        (OLDER + NONE, ["Invalid __shared__ write of size 2 bytes in pad(int *)"], "on"),
        (RACE, ["Warning: Race reported between Write access in scan(int *)"], "on"),
        (
            BARRIER + NONE,
            ["Barrier error detected. Divergent thread(s) in warp in scan(int *)"],
            "on",
        ),
        (DIED + NONE, [DIED.strip()], "on"),
        (NO_CUDA + NONE, [], "doubt"),
        ("", [], "doubt"),
        ("ERROR SUMMARY: 3 errors", ["ERROR SUMMARY: 3 errors"], "on"),
        (f"Warning: --check-optix will be ignored, as it is not supported.\n{NONE}", [], "on"),
        ("Error: couldn't find exit code.", [], "fault"),
        (DIED + NO_CUDA, [], "fault"),
        (UNTRACKED + NONE, [], "fault"),
        ("Error: Device not supported.\nERROR SUMMARY: 1 error", [], "fault"),
    ],
)
def test_compute_sanitizer(tmp_path, text, findings, state):
    (tmp_path / "1.log").write_text(log(text))
    assert read("compute-sanitizer", tmp_path) == (findings, state)


@pytest.mark.parametrize(
    ("printed", "message"),
    [
        (
            "==7==ERROR: AddressSanitizer: heap-buffer-overflow on amdgpu device 0 at pc 0x7f10\n"
            "WRITE of size 4 in workgroup id (1,0,0)\n  #0 0x7f10 in fill(int*) at /a/b.cpp:4:10\n",
            "AddressSanitizer: heap-buffer-overflow in fill(int*)",
        ),
        (
            "====ERROR: DeviceSanitizer: out-of-bounds-access on Device USM (0xff00)\n"
            "READ of size 4 at kernel <Pad> LID(0, 0, 0) GID(8, 0, 0)\n  #0 pad(int*) /a/b.cpp:9\n",
            "DeviceSanitizer: out-of-bounds-access on Device USM in pad(int*)",
        ),
    ],
)
def test_asan_on_a_device(tmp_path, printed, message):
    assert read("asan", tmp_path, printed)[0] == [message]


def test_compute_sanitizer_reports_after_pytest_has_ended_and_exits_0(project):
    """The stand-in finds the bug wherever the code still has it."""
    (project.memo / "found").write_text(log(f"{INVALID}ERROR SUMMARY: 1 error"))
    (project.memo / "clean").write_text(log(NONE))
    tool = """#!/bin/bash
        echo "$PYTORCH_NO_CUDA_MEMORY_CACHING $*" > "$MEMO/words"
        while [[ $1 == --* ]]; do [ $1 = --log-file ] && log=${2/\\%p/$$}; shift 2; done
        "$@"; sleep 0.3
        grep -q '+' shapes.py && cp "$MEMO/found" "$log" || cp "$MEMO/clean" "$log"
        """
    host = gpus.install(project.root / "bin", "compute-sanitizer", tool)
    project.with_bug({"tests/test_shapes.py": "import shapes\ndef test_area(): pass\n"})
    keys = "sanitizer = 'compute-sanitizer'\nsanitizer_args = '--report-api-errors all'"
    done = project.run(FIX + item(more=f"{keys}\nexpect = 'out of bounds'"), host=host)
    assert done.verdict == ("FIXED", None)
    words = (project.memo / "words").read_text()
    assert " --padding 128 " in words
    assert words.startswith("1 --target-processes all ") and words.count("--report-api-errors") == 1
