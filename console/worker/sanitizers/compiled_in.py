"""ASan and UBSan, whose checks the compiler puts into the code.

The proof that one was on is a loaded binary that has its checks. glibc's loader lists what each
process loads, in any language and also if the process dies.
"""

from __future__ import annotations

import contextlib
import functools
import os
import platform
import re
import shlex
import subprocess
from abc import abstractmethod
from pathlib import Path

from ...model.events import Sanitized
from . import elf
from .tool import MAX_FRAMES, Env, Finding, Remains, Tool

MAX_BINARIES = 50
_LOADED = re.compile(
    r"(?:\t(?:calling init|initialize program): |  needed by )(.+?)(?: \[\d+\])?\n"
)
_OPENED_BY_ASAN = re.compile(r"file=([^/\s]+) \[\d+\];  dynamically loaded by \S*asan")
_LEAK = re.compile(r"^(?:Direct|Indirect) leak of .*\n(?:.+\n?)*", re.MULTILINE)
_RUNTIME = re.compile(r"lib(asan|ubsan|clang_rt)\b")
_SYMBOLS = (b".dynstr", b".strtab")
_START = re.compile(
    r"(?:==)?ERROR: (?P<tool>(?:Address|Leak|Device|UndefinedBehavior)Sanitizer): (?P<error>.*)"
    r"|^\S[^\n]*?: runtime error: (?P<undefined>.*)",
    re.MULTILINE,
)
_END_OF_KIND = re.compile(r" on (unknown )?(address|amdgpu|0x)| at pc|: | ?\(| -?\d")
_FRAME = re.compile(r"^\s*#\d+ +(?:0x[0-9a-f]+ +)?(?:in )?(.*)$", re.MULTILINE)
_FRAME_NUMBER = re.compile(r"^ *#(\d+) .*\n", re.MULTILINE)
_PLACE = re.compile(r"(^| +)(at )?(\(\S*\+0x.*|/.*|\S+:\d+(:\d+)?)$")
_IN_THE_RUNTIME = re.compile(
    r"^_*(interceptor|asan|ubsan|sanitizer)|libasan|libsanitizer|compiler-rt"
)
_SUMMARY = re.compile(r"SUMMARY: UndefinedBehaviorSanitizer: (\S+) (\S*?)(?::\d+)* .*")
_NO_PRELOAD = 'A program has its own copy of the runtime. Give `env = { LD_PRELOAD = "" }`.'
# Each text that shows that a runtime gave up, with what to do.
_FAULTS = {
    "ASan runtime does not come first": (
        'Give `sanitizer = "asan"`, which reads UBSan\'s reports too, and leave LD_PRELOAD out.'
    ),
    "incompatible ASan runtimes": f'{_NO_PRELOAD} For a library from Clang, give `CC = "clang"`.',
    r"libclang_rt\.asan\S*: cannot open|undefined symbol: __asan_": (
        "Set CC in `env` to the build's compiler, so that its runtime is preloaded."
    ),
    "undefined symbol: __ubsan_": "Link the library with its runtime: `-shared-libsan` in Clang.",
    r"Shadow memory range interleaves|ReserveShadowMemoryRange failed|Sanitizer:? CHECK failed"
    r"|LeakSanitizer has encountered a fatal error": "This host or compiler cannot run it.",
    "with RTLD_DEEPBIND flag which is incompatible": (
        "Have the library loaded without that flag, or use `valgrind`."
    ),
    r"Sanitizer: (ERROR: )?failed to parse|ERROR: Invalid value for \w+ option": (
        "Correct `sanitizer_args`."
    ),
}
_UBSAN_DEFAULTS = ["print_stacktrace=1", "print_summary=1", "report_error_type=1"]
_INTEL_IS_ON = "DeviceSanitizer: ASAN"


class _CompiledIn(Tool):
    marks = "|".join([_START.pattern, *_FAULTS, _INTEL_IS_ON])
    flag: str

    @abstractmethod
    def _has_checks(self, binary: Path) -> bool: ...

    def fault_in(self, text: str) -> str:
        for pattern, advice in _FAULTS.items():
            if found := re.search(f"(?:{pattern})[^;.\\n]*", text):
                return f"The sanitizer could not work: {found[0]}. {advice}"
        return ""

    def findings(self, remains: Remains) -> list[Finding]:
        found = []
        files = remains.texts("report.*")
        for text in (*files, remains.printed):
            starts = list(_START.finditer(text))
            for start, end in zip(
                starts, [*(next_start.start() for next_start in starts[1:]), len(text)]
            ):
                report = text[start.start() : end].partition("Shadow bytes around")[0]
                if start["tool"] == "LeakSanitizer" and (leaks := _leaks_in(report)):
                    found += leaks
                    continue
                kind = _END_OF_KIND.split(start["error"] or start["undefined"] or "")[0]
                kind = f"{start['tool'] or 'runtime error'}: {kind}"
                found.append(_finding(kind, report))
        # Beside GCC's ASan, only UBSan's summaries reach the file. A test may swallow the rest.
        reported = "\n".join(finding.report.partition("\n")[0] for finding in found)
        for summary in _SUMMARY.finditer("\n".join(files)):
            if summary[0].split()[3] not in reported:
                found.append(Finding(f"runtime error: {summary[1]}", summary[2], summary[0]))
        return found

    def proof(self, remains: Remains) -> Sanitized:
        if fault := self.fault_in("\n".join([*remains.texts("report.*"), remains.printed])):
            return Sanitized(fault=fault)
        names = {name for text in remains.texts("loader.*") for name in _LOADED.findall(text)}
        paths = {remains.locate(name) for name in names if not _RUNTIME.search(name)}
        binaries = sorted(path for path in paths if path)
        own = list(filter(remains.is_own, binaries))
        if remains.env.get("LD_PRELOAD") and any(map(_has_own_runtime, own)):
            return Sanitized(fault=f"The sanitizer did not start. {_NO_PRELOAD}")
        if lost := _lost_library("".join(remains.texts("loader.*")), binaries):
            return Sanitized(
                fault=f"Under ASan, `dlopen` does not search the caller's RUNPATH, and so missed "
                f"`{lost.name}`. Add `{lost.parent}` to LD_LIBRARY_PATH."
            )
        # Another package's checks say nothing of the project's code.
        checked = list(filter(self._has_checks, own or binaries))
        unchecked = [path for path in own if path not in checked][:MAX_BINARIES]
        doubt = ""
        if not (checked or _INTEL_IS_ON in remains.printed):
            what = f"`{unchecked[0].name}` was not" if unchecked else "no binary that ran was"
            doubt = f"{what} built with `{self.flag}`. Add that to the `build`."
            if not names:
                doubt = "the loader did not list what ran. That takes Linux with glibc."
        return Sanitized(
            doubt=doubt or self._doubt_about(checked),
            checked=[path.name for path in checked][:MAX_BINARIES],
            unchecked={path.name: elf.sha256(path) for path in unchecked},
        )

    def _doubt_about(self, checked: list[Path]) -> str:
        return ""


class Asan(_CompiledIn):
    flag = "-fsanitize=address"

    def lack(self, env: Env) -> str:
        if _has_own_preload(env) or _runtime(env):
            return ""
        return (
            "The host has no runtime for ASan. Install GCC with libasan, or Clang with "
            "compiler-rt, or name the library in `env`, as LD_PRELOAD."
        )

    def variables(self, env: Env, arguments: list[str], folder: Path | None) -> Env:
        # Python frees little at its exit, and a test may ask for too much memory on purpose.
        defaults = ["detect_leaks=0", "allocator_may_return_null=1", "protect_shadow_gap=0"]
        variables = _options("ASAN_OPTIONS", defaults, env, arguments, folder)
        # For code that was built with both.
        variables |= _options("UBSAN_OPTIONS", _UBSAN_DEFAULTS, env, [], folder)
        variables |= {"PYTHONMALLOC": "malloc", "HSA_XNACK": env.get("HSA_XNACK", "1")}
        if not _has_own_preload(env):
            libraries = [*_runtime(env), env.get("LD_PRELOAD", "")]
            variables["LD_PRELOAD"] = ":".join(filter(None, libraries))
        return variables

    def _has_checks(self, binary: Path) -> bool:
        return elf.has(binary, _SYMBOLS, rb"__asan_version_mismatch_check")

    def _doubt_about(self, checked: list[Path]) -> str:
        """ROCm's compiler only warns of a target for which it leaves the checks out."""
        for binary in checked:
            has_target = functools.partial(elf.has, binary, (b".hip_fatbin",))
            if has_target(rb"amdhsa--gfx") and not has_target(rb"xnack\+"):
                return f"the kernels in `{binary.name}` have no checks. Build them for `xnack+`."
        return ""


class Ubsan(_CompiledIn):
    flag = "-g -fsanitize=undefined"

    def lack(self, env: Env) -> str:
        return ""  # the build links its runtime

    def variables(self, env: Env, arguments: list[str], folder: Path | None) -> Env:
        return _options("UBSAN_OPTIONS", _UBSAN_DEFAULTS, env, arguments, folder)

    def _has_checks(self, binary: Path) -> bool:
        """A fix may leave nothing to check. GCC then still records the flag."""
        return elf.has(binary, _SYMBOLS, rb"__ubsan_handle_") or elf.has(
            binary, (b".debug_str",), rb" -fsanitize=\S*undefined"
        )


def _options(
    name: str, defaults: list[str], env: Env, arguments: list[str], folder: Path | None
) -> Env:
    """Later ones win. Reports go to files, since a test may swallow its child's output."""
    options = [*defaults, env.get(name, ""), *arguments]
    if folder is None:
        return {name: ":".join(filter(None, options))}
    options += [f'log_path="{folder}/report"', "log_exe_name=0", "color=never"]
    loader = {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": f"{folder}/loader"}
    return {name: ":".join(filter(None, options)), **loader}


def _has_own_runtime(binary: Path) -> bool:
    """As Clang links a program by default."""
    return elf.has(binary, (b".rodata",), rb"incompatible ASan runtimes")


def _has_own_preload(env: Env) -> bool:
    preload = env.get("LD_PRELOAD")
    return preload == "" or "asan" in (preload or "")


def _runtime(env: Env) -> list[str]:
    """With C++'s library, without which ASan dies at the first exception in an extension."""
    clangs = [f"libclang_rt.asan-{platform.machine()}.so", "libclang_rt.asan.so"]
    for compiler in filter(None, [env.get("CC"), "cc", "gcc", "clang", "amdclang"]):
        for name in (*clangs, "libasan.so"):
            if runtime := _library_of(compiler, name, env.get("PATH", os.defpath)):
                return [runtime, _library_of(compiler, "libstdc++.so.6", env.get("PATH", ""))]
    return []


@functools.cache
def _library_of(compiler: str, name: str, path: str) -> str:
    with contextlib.suppress(OSError, ValueError):
        argv = [*shlex.split(compiler), f"-print-file-name={name}"]
        done = subprocess.run(argv, capture_output=True, env={**os.environ, "PATH": path})
        found = Path(os.fsdecode(done.stdout.strip()))
        if found.is_absolute() and elf.has(found, _SYMBOLS, rb"."):
            return str(found.resolve())
        if name == "libasan.so" and found.is_absolute():  # on Red Hat, a script for the linker
            return "".join(re.findall(r"/\S+/libasan\.so[.\d]+", found.read_text())[:1])
    return ""


def _lost_library(loader_log: str, binaries: list[Path]) -> Path | None:
    """One that was asked for by name and not found, although a loaded binary points to it."""
    for name in set(_OPENED_BY_ASAN.findall(loader_log)) - {path.name for path in binaries}:
        if re.search(rf"file={re.escape(name)} \[\d+\];  generating link map", loader_log):
            continue
        for binary in binaries:
            for folder in elf.run_paths(binary):
                if (folder / name).exists():
                    return Path(folder, name).resolve()
    return None


def _leaks_in(report: str) -> list[Finding]:
    """Many leaks share an allocating helper, so its caller is part of the name."""
    heading = report.partition("\n")[0]
    return [
        _finding("LeakSanitizer: detected memory leaks", f"{heading}\n{leak}", functions=2)
        for leak in _LEAK.findall(report)
    ]


def _finding(kind: str, report: str, functions: int = 1) -> Finding:
    report = _FRAME_NUMBER.sub(lambda f: f[0] if int(f[1]) < MAX_FRAMES else "", report)
    names = []
    for frame in _FRAME.findall(report):
        if not _IN_THE_RUNTIME.search(frame):
            frame = re.sub(r" \(BuildId: .*", "", frame)
            binary = re.search(r"([^/(]+)\+0x", frame)  # all that is known of a stripped one
            names.append(_PLACE.sub("", frame) or (binary[1] if binary else ""))
    return Finding(kind, " from ".join(filter(None, names[:functions])), report.strip("=\n "))
