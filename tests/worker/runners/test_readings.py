"""Numbers as benchmarks print and write them."""

import json
import re

import pytest

from console.worker.job.output_search import BLOCK_SIZE, OutputSearch
from console.worker.runners.measure.readings import Unreadable, from_json, from_output, from_table

LINES = r"(?P<case>\w+): (?P<value>\S+) (?P<unit>\w+)"


def brief(readings):
    return [(r.case, r.value and round(r.value, 9), r.unit) for r in readings]


@pytest.mark.parametrize(
    ("pattern", "output", "readings"),
    [
        (LINES, "a: 1 us\nb: 2 us\na: 9 us\na: 3 us", [("a", 3, "us"), ("b", 2, "us")]),
        (LINES, "a: 900 us\na: 0.5 ms", [("a", 700, "us")]),
        (LINES, "a: 1,024.5 us\nb: 1.5e-05 s", [("a", 1024.5, "us"), ("b", 1.5e-5, "s")]),
        (LINES, "a: nan us\nb: inf us\nc: 1,5 us", [(case, None, "us") for case in "abc"]),
        (r"best: (?P<value>[\d.]+)", "best: 1.2 msec per loop", [("value", 1.2, "msec/loop")]),
        (r"rate=(?P<value>[\d.]+)", "rate=950k/s", [("value", 950, "k/s")]),
        (r"took (?P<value>[\d.]+)", "It took 1.5.", [("value", 1.5, "")]),
        (r"^(?P<case>\d+),(?P<value>[\d.]+)", "128,256.5,3", [("128", 256.5, "")]),
        (
            r"shape: (?P<case>.*) ; (?P<case_type>\w+)(?s:.*?)E2E total time: (?P<value>\S+)",
            "shape: (8, 64) ; float16\n--- a table ---\nE2E total time: 0.25\n",
            [("(8, 64) float16", 0.25, "")],
        ),
    ],
)
def test_output(pattern, output, readings):
    assert brief(from_output(pattern, output, "value")) == readings


@pytest.mark.parametrize(
    ("pattern", "output", "words"),
    [
        (r"(?P<value>[\d.]+) us", "1,234.5 us", "only `234.5` of `1,234.5`"),
        (r"time: (?P<value>[\d.]+)", "time: 1,234.5", "only `1` of `1,234.5`"),
        (r"error: (?P<value>[\d.]+)", "error: 1.5e-05", "only `1.5` of `1.5e-05`"),
        (r"(?P<value>[\d.]+) s", "1.5e-05 s", "only `05` of `1.5e-05`"),
        (r"(?P<value>\d+) us", "12.5 us", "only `5` of `12.5`"),
        (r"(?P<value>\d+) ms", "12 us", "matches nothing. The output ends:\n12 us"),
    ],
)
def test_a_pattern_that_would_mislead_is_refused(pattern, output, words):
    with pytest.raises(Unreadable, match=re.escape(words)):
        from_output(pattern, output, "value")


def test_a_table():
    text = 'A preamble\nop, shape ,ms\r\nadd,"(1, 2)",3\r\n'
    text += '\r\nop,shape,ms\r\nadd,"(1, 2)",5\r\nmul,4,\r\n'
    readings = from_table(text, ["op", "shape"], "ms", "ms")
    assert brief(readings) == [("add (1, 2)", 4, "ms"), ("mul 4", None, "ms")]


@pytest.mark.parametrize(
    ("text", "columns", "words"),
    [
        ("op;us\na;1", [], "no column `ms`. Its columns are op, us"),
        ("N,ms\n1024.000000,1\n2048.000000,2", [], "differ in `N`"),
        ("op,ms\na,1\nb,2", [], "differ in `op`"),
        ("n,ms\n16,1\n64,2", [], "differ in `n`"),
        ("op,type,ms\na,half,1\na,float,1", ["op"], "differ in `type`"),
        ("op,ms\n", ["op"], "no result"),
        ("", [], "columns are none"),
    ],
)
def test_a_table_that_cannot_serve(text, columns, words):
    with pytest.raises(Unreadable, match=words):
        from_table(text, columns, "ms", "ms")


def test_the_json_of_pytest_benchmark():
    entry = {"name": "test_a", "fullname": "t.py::test_a", "stats": {"median": 2, "ops": 0.5}}
    text = json.dumps({"benchmarks": [entry]})
    assert brief(from_json(text, [], "", "value")) == [("t.py::test_a", 2, "s")]
    assert brief(from_json(text, [], "ops", "value")) == [("t.py::test_a", 0.5, "ops/s")]


def test_the_json_of_google_benchmark():
    row = {"name": "BM_a/8", "run_type": "iteration", "real_time": 2, "time_unit": "us"}
    rows = [
        row,
        row | {"real_time": 4},
        row | {"name": "BM_a/8_stddev", "run_type": "aggregate"},
        row | {"name": "BM_b", "error_occurred": True, "real_time": 0},
    ]
    readings = from_json(json.dumps({"benchmarks": rows}), [], "", "value")
    assert brief(readings) == [("BM_a/8", 3, "us"), ("BM_b", None, "")]


@pytest.mark.parametrize("text", ["{", '{"times": 1}', "[1]", "3"])
def test_other_json(text):
    with pytest.raises(Unreadable, match="not the JSON"):
        from_json(text, [], "ms", "value")


@pytest.mark.parametrize("before", [0, BLOCK_SIZE - 8, 3 * BLOCK_SIZE])
def test_a_search_finds_a_match_that_comes_in_pieces_amid_a_flood(before):
    search = OutputSearch("^check failed!")
    for piece in (b"x\n" * (before // 2), b"\x1b[31mcheck fai", b"led!\r\n", b"y\n" * BLOCK_SIZE):
        search.feed(piece)
    assert search.finish().startswith("check failed!\ny\n")


@pytest.mark.parametrize(
    ("values", "is_mixed", "step"),
    [
        ("10 100 1000", True, 0),
        ("900 101 100 99", False, 0),
        ("0.01", False, 0.01),
        ("0.00", False, 0.01),
        ("3", False, 1),
        ("0.010", False, 0),
        ("3.0", False, 0),
    ],
)
def test_what_a_median_or_rounding_may_hide(values, is_mixed, step):
    [reading] = from_output(LINES, "".join(f"a: {v} ms\n" for v in values.split()), "value")
    assert (reading.is_mixed, reading.step) == (is_mixed, pytest.approx(step))


def test_a_search_cuts_no_line_and_so_no_secret():
    search, line = OutputSearch("failed"), "x" * 300 + " failed " + "y" * 100_000
    search.feed(f"first\n{line}\nlast\n".encode())
    assert search.finish() == line + "\n"


TORCH = "[--- pad ---]\n        |  new\n1 threads: ---\n  large |  {}\n\nTimes are in {}.\n"
PYTEST = "Name (time in us)   Min   OPS (Kops/s)\n----\nlarge            2.5000       400.0000\n"
TRITON = "softmax:\n        N  Triton (GB/s)  Torch (ms)\n0  4096.0          812.5        0.25\n"


@pytest.mark.parametrize(
    ("output", "pattern", "value", "unit", "quantity"),
    [
        (TORCH.format(1.5, "milliseconds (ms)"), r"large \| +V", 1.5, "ms", None),
        (TORCH.format(900.0, "microseconds (us)"), r"large \| +V", 900, "us", None),
        (PYTEST, r"large +V", 2.5, "us", None),
        (PYTEST, r"large +\S+ +V", 400, "Kops/s", None),
        (TRITON, r"4096.0 +V", 812.5, "GB/s", None),
        (TRITON, r"4096.0 +\S+ +V", 0.25, "ms", None),
        ("Output token throughput (tok/s):      310.2", r": +V", 310.2, "tok/s", "gain"),
        ("Mean TTFT (ms):      31.5", r": +V", 31.5, "ms", None),
        ("latency: 12, throughput: 80", r"throughput: V", 80, "", "gain"),
        ("throughput: 80, latency_ms=12", r"=V", 12, "ms", None),
        ("memory_copy: 80", r": V", 80, "", None),
        ("copy: 800 MB / s", r": V", 800, "MB/s", None),
        ("copy: 800 GB per second", r": V", 800, "GB/second", None),
        ("copy: 800 GB/s", r": V (?P<unit>\w+)", 800, "GB/s", None),
        ("memory_saved: 8 MB", r": V", 8, "MB", "gain"),
        ("speedup_over_eager_time: 8", r": V", 8, "", None),
        ("render: 61 fps", r": V", 61, "fps", None),
    ],
)
def test_a_unit_is_found_where_the_tool_prints_it(output, pattern, value, unit, quantity):
    [reading] = from_output(pattern.replace("V", r"(?P<value>[\d.]+)"), output, "value")
    assert (reading.value, reading.unit, reading.quantity) == (value, unit, quantity)


def test_a_bare_number_keeps_the_units_that_the_output_names():
    [reading] = from_output(r"x=(?P<value>\d+)", "All in usec. Set up in 3 ms\nx=9", "value")
    assert (reading.unit, reading.units_nearby) == ("", "usec")


@pytest.mark.parametrize(
    ("text", "column", "expected"),
    [
        ("op;Triton (GB/s)\r\na;1.024,5\r\n", "Triton (GB/s)", ("a", 1024.5, "GB/s")),
        ("op\ttime_ms\ra, b\t1.5\r", "time_ms", ("a, b", 1.5, "ms")),
        ("op,real_time,time_unit\na,1.5,us\n", "real_time", ("a", 1.5, "us")),
        (
            "op,GlobalMem BW (bytes/sec)\na,9e11\n",
            "GlobalMem BW (bytes/sec)",
            ("a", 9e11, "bytes/sec"),
        ),
    ],
)
def test_tables_as_tools_and_spreadsheets_write_them(text, column, expected):
    assert brief(from_table(text, ["op"], column, column)) == [expected]


def nvbench_summary(tag, hint, value):
    return {
        "tag": tag,
        "hint": hint,
        "data": [{"name": "value", "type": "float64", "value": value}],
    }


NVBENCH_STATES = [
    {
        "name": "Device=0 N=2^20",
        "summaries": [
            nvbench_summary("nv/cold/time/gpu/mean", "duration", "0.002"),
            nvbench_summary("nv/cold/bw/global/bytes_per_second", "byte_rate", "8e11"),
        ],
    },
    {"name": "Device=0 N=2^40", "summaries": None, "is_skipped": True, "skip_reason": "Too large"},
]
NVBENCH = {"benchmarks": [{"name": "copy", "states": NVBENCH_STATES}]}
HYPERFINE = [
    {"command": "a", "mean": 3, "median": 2, "times": [1, 2, 6], "exit_codes": [0, 0, 0]},
    {"command": "b", "mean": 1, "median": 1, "times": [1], "exit_codes": [1]},
]
PYPERF = [{"runs": [{"warmups": [[1, 9]]}, {"values": [1, 2]}, {"values": [3]}]}]


@pytest.mark.parametrize(
    ("data", "key", "expected"),
    [
        ({"results": HYPERFINE}, "", [("a", 2, "s"), ("b", None, "")]),
        ({"benchmarks": PYPERF, "metadata": {"name": "a", "unit": "byte"}}, "", [("a", 2, "B")]),
        (NVBENCH, "", [("copy Device=0 N=2^20", 0.002, "s")]),
        (NVBENCH, "nv/cold/bw/global/bytes_per_second", [("copy Device=0 N=2^20", 8e11, "B/s")]),
    ],
)
def test_the_json_of_other_tools(data, key, expected):
    assert brief(from_json(json.dumps(data), [], key, "value")) == expected
