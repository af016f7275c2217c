"""When a sanitizer's silence counts, on the pure judges."""

import pytest

from console.model.events import Sanitized
from console.model.job import FileChange, Host
from console.run.planning.device_code import device_functions
from tests.support.simulation import TEST, answer_of, job_for

ABORTED = {
    "status": "failed",
    "sanitized": Sanitized(findings=["overflow in old"], checked=["a.so"]),
}
FOUND = ABORTED | {"sanitized": ABORTED["sanitized"]._replace(has_passed=True)}
CLEAN = {"status": "passed", "sanitized": Sanitized(checked=["a.so"])}
IDLE = {"status": "passed", "sanitized": Sanitized(doubt="nothing has checks")}
LOST = {"status": "passed", "sanitized": Sanitized(checked=["b.so"], unchecked={"a.so": "1"})}
BROKEN = {"status": "crashed", "sanitized": Sanitized(fault="no runtime")}
MORE = FOUND | {"sanitized": Sanitized(findings=["overflow in old", "overflow in new"])}
OFF = ("UNVERIFIED", "sanitizer_off")


@pytest.mark.parametrize(
    ("base", "patched", "verdict"),
    [
        ([FOUND], [CLEAN], ("FIXED", None)),
        ([FOUND, IDLE], [CLEAN, IDLE], ("FIXED", None)),
        ([FOUND], [FOUND], ("NOT_FIXED", "still_failing")),
        ([FOUND], [IDLE], OFF),
        ([FOUND, CLEAN], [IDLE, CLEAN], OFF),
        ([FOUND], [LOST], OFF),
        ([BROKEN], [CLEAN], OFF),
        ([IDLE], [IDLE], OFF),
        ([IDLE], None, OFF),
        ([CLEAN], None, ("NOT_REPRODUCED", None)),
    ],
)
def test_an_item(base, patched, verdict):
    tests = [TEST, "t.py::other"][: len(base)]

    def draw(run):
        return (base if run.tree == "base" else patched)[tests.index(run.test)]

    job = job_for(sanitizer="asan", patched=patched is not None)
    answer = answer_of(job, draw, collect=lambda tree: tests)
    assert answer.verdict == verdict
    assert (answer.reproduction == "CANNOT_VERIFY") == (verdict == OFF)


@pytest.mark.parametrize(
    ("base", "patched", "colour"),
    [
        (CLEAN, CLEAN, "green"),
        (CLEAN, FOUND, "red"),
        (FOUND, FOUND, "green"),
        (ABORTED, ABORTED, "undecided"),
        (FOUND, MORE, "red"),
        (MORE, FOUND, "green"),
        (IDLE, IDLE, "undecided"),
    ],
)
def test_a_sweep(base, patched, colour):
    job = job_for(kind="sweep", sanitizer="asan")
    assert answer_of(job, lambda run: base if run.tree == "base" else patched).colour == colour


@pytest.mark.parametrize(("sha256", "reason"), [("base", None), ("other", "sanitizer_off")])
def test_the_binary_that_a_patch_changes_must_have_the_checks(sha256, reason):
    def draw(run):
        unchecked = {"lib.so": "base" if run.tree == "base" else sha256}
        return {"status": "passed", "sanitized": Sanitized(checked=["main"], unchecked=unchecked)}

    job = job_for(kind="sweep", sanitizer="asan")
    patch = job.patches[0]._replace(files=[FileChange("lib.c")])
    job = job._replace(patches=[patch], host=Host("box").with_environment(build="make"))
    assert answer_of(job, draw).reason == reason


@pytest.mark.parametrize(
    ("plainly", "verdict"), [("passed", OFF), ("failed", ("REPRODUCED", None))]
)
def test_a_failure_with_no_finding_must_show_without_the_tool(plainly, verdict):
    def draw(run):
        return plainly if run.bucket == "unsanitized" else CLEAN | {"status": "failed"}

    answer = answer_of(job_for(patched=False, sanitizer="compute-sanitizer"), draw)
    assert (answer.verdict, "CUDA graphs" in answer.detail) == (verdict, verdict == OFF)


@pytest.mark.parametrize(
    ("tool", "patched", "colour"),
    [("asan", CLEAN, "undecided"), ("asan", FOUND, "red"), ("compute-sanitizer", CLEAN, "green")],
)
def test_only_a_tool_for_the_gpu_vouches_for_a_kernel(tool, patched, colour):
    job = job_for(kind="sweep", sanitizer=tool)
    job.patches[0] = job.patches[0]._replace(changed_kernels=["pad.cu"])
    assert answer_of(job, lambda run: CLEAN if run.tree == "base" else patched).colour == colour


def test_which_code_runs_only_on_a_gpu():
    source = """
        __global__ void fill(int *a);
        __global__ void fill(int *a) { if (a) { a[0] = '}'; } // }
        }
        __host__ __device__ int both() { return 1; }
        int launch() { fill<<<1, 1>>>(0); }
        """
    assert device_functions(source) == {"__global__voidfill(int*a){if(a){a[0]=;}}"}
