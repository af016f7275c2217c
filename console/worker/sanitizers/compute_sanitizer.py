"""NVIDIA's compute-sanitizer, which needs no rebuild."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path

from ...model.events import Sanitized
from .tool import Env, Finding, Remains, Tool

_PREFIX = "========= "
_DEFAULTS = {
    "--target-processes": "all",
    "--report-api-errors": "no",  # PyTorch makes calls that fail, and handles that
    "--require-cuda-init": "no",  # collecting opens no GPU, and some tests do not either
    "--launch-timeout": "0",  # an import can take longer than it would wait for the first call
}
PADDING = 128  # bytes. Without any, an overrun into the next allocation is no error
_SUMMARY = re.compile(r"^=+ (ERROR|RACECHECK) SUMMARY: ", re.MULTILINE)
_NO_CUDA = "terminated before first instrumented API call"
_HAS_DIED = "Error: process didn't terminate successfully"
_ERRORS = re.compile(r"ERROR SUMMARY: [1-9].*|RACECHECK SUMMARY: .*\([1-9].*")
_FAULT = re.compile(
    r".*(Internal Sanitizer Error|Results might be incorrect|[Uu]nable to (initialize|find)).*"
    r"|(?i:error|fatal): (?!.*(Race|hazard)|Target application|process didn't terminate).*"
)
_NO_FINDING = re.compile(
    r"COMPUTE-SANITIZER|\w+ SUMMARY|(Error: )?Target application|Tracking kernels"
    r"|(Warning|WARNING|Info|INFO): (?!.*(Race|hazard))"
)
_END_OF_KIND = re.compile(r" (detected )?at | called by | due to | in allocation ")
_FUNCTION = re.compile(r" at (?:0x[0-9a-f]+ in (?:\S+:\d+:)?(.+)|([^\n]+?)[+:]0x[0-9a-f]+)")


class ComputeSanitizer(Tool):
    marks = r"^(the argument .*for |unrecognised )?option '--.*"

    def lack(self, env: Env) -> str:
        if _program(env):
            return ""
        return (
            "The host has no `compute-sanitizer`. It comes with the CUDA Toolkit, and as "
            "`cuda-sanitizer-api` from conda-forge. Put it on PATH, or set CUDA_HOME."
        )

    def variables(self, env: Env, arguments: list[str], folder: Path | None) -> Env:
        """PyTorch's cache of memory hides small overruns."""
        name = "PYTORCH_NO_CUDA_MEMORY_CACHING"
        return {name: env.get(name, "1")}

    def prefix(self, env: Env, arguments: list[str], folder: Path) -> list[str]:
        given = {word.partition("=")[0] for word in arguments}  # it refuses an option twice
        own = [word for pair in _DEFAULTS.items() if pair[0] not in given for word in pair]
        tools = re.findall(r"--tool[ =](\S+)", " ".join(arguments))
        if "--padding" not in given and tools in ([], ["memcheck"]):
            own += ["--padding", str(PADDING)]
        log = str(folder).replace("%", "%%") + "/%p.log"
        return [_program(env), *own, "--log-file", log, *arguments]

    def findings(self, remains: Remains) -> list[Finding]:
        """Whatever it reports is a finding, unless it is known to be none."""
        log = "\n".join(remains.texts("*.log"))
        found = []
        for report in re.split(rf"^(?={_PREFIX} ?\S)", log, flags=re.MULTILINE):
            heading = report.removeprefix(_PREFIX).partition("\n")[0].strip()
            if heading and not (_NO_FINDING.match(heading) or _FAULT.match(heading)):
                function = _FUNCTION.search(report)
                name = function and (function[1] or function[2])
                found.append(Finding(_END_OF_KIND.split(heading)[0], name or "", report.strip()))
        counted = _ERRORS.search(log)
        if counted and not (found or _fault_in(log) or _NO_CUDA in log):  # as with --print-level
            found.append(Finding(counted[0], "", log))
        # It may exit with 0 after its process has crashed. Before any call, that is a fault.
        return [finding for finding in found if not (_NO_CUDA in log and finding.kind == _HAS_DIED)]

    def proof(self, remains: Remains) -> Sanitized:
        log = "\n".join(remains.texts("*.log"))
        refusal = "" if log else remains.printed.partition("\n")[0]
        if said := (_fault_in(log) or refusal):
            return Sanitized(fault=f"compute-sanitizer says: {said.lstrip('= ')[:300]}")
        if _NO_CUDA in log and _HAS_DIED in log:
            return Sanitized(
                fault="The process died under compute-sanitizer before it used CUDA. "
                "Check that the host has an NVIDIA driver, and that the tool is as new as that."
            )
        if _NO_CUDA in log:
            return Sanitized(doubt="it never used CUDA, so compute-sanitizer had nothing to check.")
        has_summary = _SUMMARY.search(log)
        return Sanitized(doubt="" if has_summary else "compute-sanitizer wrote no summary.")


def _fault_in(log: str) -> str:
    lines = [line.removeprefix(_PREFIX) for line in log.split("\n")]
    return next(filter(_FAULT.match, lines), "")


def _program(env: Env) -> str:
    homes = filter(None, [env.get("CUDA_HOME"), env.get("CUDA_PATH"), "/usr/local/cuda"])
    folders = [env.get("PATH", os.defpath), *(f"{home}/bin" for home in homes)]
    return shutil.which("compute-sanitizer", path=os.pathsep.join(folders)) or ""
