"""The results in the JSON of pytest-benchmark, Google Benchmark, hyperfine, pyperf and nvbench."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

Json = dict[str, Any]

NAMES = "pytest-benchmark, Google Benchmark, hyperfine, pyperf or nvbench"
_PYPERF_UNITS = {"second": "s", "byte": "B"}
_NVBENCH_UNITS = {"duration": "s", "bytes": "B", "byte_rate": "B/s", "item_rate": "items/s"}


class Entry(NamedTuple):
    """One result. A benchmark that failed has no values, and must not vanish from both sides."""

    case: str
    values: dict[str, tuple[Any, str]]  # by key, each with its unit
    default_key: str


def entries_of(data: Json) -> Iterator[Entry]:
    """JSON of another shape raises KeyError, TypeError or AttributeError."""
    if "benchmarks" not in data:
        yield from map(_of_hyperfine, data["results"])
        return
    for benchmark in data["benchmarks"]:
        if "stats" in benchmark:
            yield _of_pytest_benchmark(benchmark)
        elif "states" in benchmark:
            yield from _of_nvbench(benchmark)
        elif "runs" in benchmark:
            yield from _of_pyperf(benchmark, data.get("metadata", {}))
        elif benchmark.get("run_type", "iteration") == "iteration" and not benchmark.get("skipped"):
            yield _of_google_benchmark(benchmark)


def _of_pytest_benchmark(benchmark: Json) -> Entry:
    counts = {"ops": "ops/s", "rounds": "", "iterations": ""}
    values = {key: (value, counts.get(key, "s")) for key, value in benchmark["stats"].items()}
    values |= {key: (value, "") for key, value in benchmark.get("extra_info", {}).items()}
    return Entry(benchmark.get("fullname") or benchmark["name"], values, "median")


def _of_google_benchmark(benchmark: Json) -> Entry:
    unit = benchmark.get("time_unit", "ns")
    values = {key: (v, unit if key.endswith("_time") else "") for key, v in benchmark.items()}
    return Entry(benchmark["name"], {} if benchmark.get("error_occurred") else values, "real_time")


def _of_hyperfine(result: Json) -> Entry:
    has_failed = any(code != 0 for code in result.get("exit_codes", []))  # with --ignore-failure
    values = {key: (value, "s") for key, value in result.items() if isinstance(value, (int, float))}
    return Entry(result["command"], {} if has_failed else values, "median")


def _of_pyperf(benchmark: Json, common: Json) -> Iterator[Entry]:
    about = common | benchmark.get("metadata", {})
    unit = _PYPERF_UNITS.get(about.get("unit", "second"), "")
    for run in benchmark["runs"]:  # the first only calibrates
        for value in run.get("values", []):
            yield Entry(about["name"], {"values": (value, unit)}, "values")


def _of_nvbench(benchmark: Json) -> Iterator[Entry]:
    for state in benchmark["states"] or []:
        values = {}
        for summary in state.get("summaries") or []:
            for datum in summary.get("data") or []:
                if datum["name"] == "value":
                    unit = _NVBENCH_UNITS.get(summary.get("hint"), "")
                    values[summary["tag"]] = datum["value"], unit
        is_on_cpu = "nv/cpu_only/time/cpu/mean" in values
        key = "nv/cpu_only/time/cpu/mean" if is_on_cpu else "nv/cold/time/gpu/mean"
        # nvbench also calls a state skipped if its benchmark has thrown an error.
        if not state.get("is_skipped") or "error" in str(state.get("skip_reason")).lower():
            yield Entry(f"{benchmark['name']} {state['name']}", values, key)
