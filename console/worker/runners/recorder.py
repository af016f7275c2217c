"""Writes what a runner sees into the journal."""

from __future__ import annotations

import contextlib
import re
import time

from ...base.files import require_space
from ...base.text import cut_middle, plain
from ...judge.job_evidence import SideResults
from ...model import error_texts
from ...model import events as ev
from ...model.file_kinds import glob_matcher
from ...model.job import Host
from ...model.masking import masked_test
from ...model.test_ids import name_in_file
from ...model.vocabulary import FAILURES, PASSES, Ending, Status
from ...protocol.layout import JobFolder
from ..devices.signs import is_out_of_memory
from ..job.journal import Journal
from ..job.patterns import require_quick
from ..workspace.listing import scan
from .file_audit import FileAudit
from .loaded_file import LoadedFile
from .task import RawResult, Task

MAX_TRACE_LENGTH = 12_000
MAX_WORKER_DEATHS = 3  # a test in which the worker died this often in a row is what kills it
MAX_ARTIFACTS_SIZE = 2 * 1024**3
_WITH_TRACE = FAILURES | {Status.UNCOLLECTABLE}


class Recorder:
    """Serves one task. All that the judges need from an error's whole text is worked out here.

    The text is then cut, so nothing else can.
    """

    def __init__(self, task: Task, host: Host, journal: Journal, folder: JobFolder) -> None:
        self.process = 0  # the one that was launched last
        self.has_seen_enough_lines = False  # in a traced run, which may then stop
        self._task = task
        self._host = host
        self._journal = journal
        self._folder = folder
        self._has_new_failure = False

    @property
    def side(self) -> SideResults:
        """What has been recorded for this question, tree and bucket."""
        request = self._task.request
        return self._journal.evidence.side(request.question, request.tree, request.method.bucket)

    def _notice(self, text: str) -> None:
        if not self._task.lines:
            self._journal.notice(text)

    def launch(self) -> None:
        task = self._task
        if task.lines and self._has_new_failure:  # the referee may have run that test again since
            task.lines.counters.forget()
        self.process = self._journal.launch(
            task.request, task.label, slot=task.slot_number, device=task.slot.name
        )

    def began(self, test: str, log_from: int) -> None:
        began = ev.Began(self.process, test, at=time.time(), log_from=log_from)
        self._journal.emit(began)

    def result_of_killer(self, test: str) -> RawResult | None:
        """The result of a test in which the worker has died too often to try it again."""
        deaths = self._journal.evidence.worker_deaths
        if (
            not deaths
            or deaths.get(masked_test(test, self._journal.secrets), 0) < MAX_WORKER_DEATHS
        ):
            return None
        return RawResult(test, Status.CRASHED, "the worker or the host died each time that it ran")

    def must_wait(self, test: str) -> bool:
        """For more GPUs. Or it has taken the whole timeout, and the judge says how to go on."""
        return test in self._task.hung or test in self._task.skips.waiting

    def record(self, raw: RawResult) -> None:
        test, lines = masked_test(raw.test, self._journal.secrets), self._task.lines
        if raw.has_skips and self._task.skips.put_off(test, raw.error):
            return
        if lines and raw.status in FAILURES:  # a kernel that is refused on import was not launched
            lines.hear_of_failure(f"{raw.error}\n{raw.trace}")
        result = ev.Result(
            process=self.process,
            test=raw.test,
            status=raw.status,
            ms=raw.ms,
            log_from=raw.log_from,
            log_to=raw.log_to,
            failed_subtests=raw.failed_subtests,
            skipped_subtests=raw.skipped_subtests,
            failed_at=raw.failed_at,
            raised_by_test=raw.raised_by_test,
            error_types=raw.error_types,
            raised_in=raw.raised_in,
            missed=raw.missed,
            tests_run=raw.tests_run,
            fails_pytest=raw.fails_pytest,
            sample=raw.sample,
            printed=raw.printed,
            sanitized=raw.sanitized,
            failed_in_child=raw.failed_in_child,
            lacks=raw.lacks,
            fails_after=raw.fails_after,
        )
        if raw.status not in PASSES:
            result = self._with_error(result, raw)
        if raw.has_skips and raw.status is not Status.MISSING:
            self._note_skip(test, raw.error)
        elif result.status is Status.TIMEOUT:
            self._note_hang(test)
        self._record_lines()  # first, since a test with a result does not run again after a kill
        self._has_new_failure |= result.status in _WITH_TRACE
        self._journal.emit(result, flush=False)

    def _note_hang(self, test: str) -> None:
        request = self._task.request
        limit = dict(request.method.limits).get(test)
        if limit is None:
            self._task.hung.add(test)
        elif limit < self._task.seconds and test in self.side.hung:
            self._notice(
                f"{test} took the whole `timeout` once on {request.label}. Later runs there got "
                "a shorter limit, drawn from the time that it takes to pass."
            )

    def _note_skip(self, test: str, reason: str) -> None:
        """Tests for several GPUs skip themselves where they see one."""
        question, slot = self._task.question, self._task.slot
        given = len(slot.devices[: question.gpus] if slot.is_leased else slot.devices)
        if 0 < given < slot.cards_on_host and (test, reason) not in self._task.skips.lasting:
            advice = (
                "run it again when more are free" if slot.is_leased else "ask the queue for more"
            )
            self._notice(
                f"Tests of {question.name} were skipped while it had {given} of the host's "
                f"{slot.cards_on_host} GPUs. If they need more, {advice}."
            )

    def _with_error(self, result: ev.Result, raw: RawResult) -> ev.Result:
        question = self._task.question
        error = _bare(raw.error)
        self._require_quick_patterns(f"{raw.test}\n{error}")
        message = self._headline(error)
        if message:
            is_import_error = error_texts.is_import_error(error)
            result = result._replace(message=message, is_import_error=is_import_error)
        if raw.status not in (Status.SKIPPED, Status.XFAILED):
            self.require_space_left()
        self._doubt_the_disk(raw.test, error, raw.ms)
        if raw.status not in _WITH_TRACE:
            return result

        trace = plain(raw.trace or raw.error)
        if hint := self._task.imports.shadow_hint(error, trace):
            self._notice(hint)
            message = f"{message} ({hint})"
        if raw.was_retried:
            message += " (it passed on a later try)"
        message += error_texts.on_ranks(raw.ranks)
        is_the_bug = error_texts.shows_expect(question, error)
        if question.bisected_package and not question.expects_an_error:  # releases drop names
            is_the_bug = raw.status is Status.UNCOLLECTABLE or error_texts.lacks_package(error)
        return result._replace(
            message=message,
            trace=cut_middle(self._journal.secrets.mask(trace), MAX_TRACE_LENGTH),
            shows_expect=raw.shows_bad_output or is_the_bug,
            shows_expect_after=error_texts.contains(error, question.expect_after),
            needs_recheck=raw.status is Status.TIMEOUT or raw.was_killed or is_out_of_memory(error),
            flaky_rule=self._matching_flaky_rule(f"{raw.test}\n{error}"),
        )

    def require_space_left(self) -> None:
        """What goes wrong on a full disk says nothing about the code, and is not recorded."""
        require_space(self._folder.scratch)

    def _doubt_the_disk(self, test: str, error: str, ms: int) -> None:
        is_the_bug = error_texts.shows_expect(self._task.question, error)
        if self._task.disks.may_explain("" if is_the_bug else error, seconds=ms / 1000):
            self._task.doubt_the_disk(test)

    def _require_quick_patterns(self, text: str) -> None:
        question = self._task.question
        require_quick("expect_regex", [question.expect_regex], text)
        captures = [capture for rule in question.flaky_rules for capture in rule.captures]
        require_quick("flaky_rules", captures, text)

    def message_of(self, raw: RawResult) -> str:
        return self._headline(_bare(raw.error))

    def _headline(self, error: str) -> str:
        # Masked before it is cut, since half a secret would no longer be found.
        return error_texts.headline(self._journal.secrets.mask(error), self._task.question)

    def _matching_flaky_rule(self, text: str) -> str:
        for rule in self._task.question.flaky_rules:
            applies = rule.captures and re.search(rule.host_pattern, self._host.name)
            if applies and all(re.search(capture, text) for capture in rule.captures):
                return f"the rule {rule.host_pattern}: {', '.join(rule.captures)}"
        return ""

    def record_modules(self, files: list[LoadedFile]) -> None:
        self._record_frameworks({f["name"]: f["version"] for f in files if "version" in f})
        files = [file for file in files if "version" not in file]
        known = set(self.side.modules.values())
        modules = [m for m in dict.fromkeys(self._task.imports.audit(files)) if m not in known]
        if modules:
            self._journal.emit(ev.ModulesLoaded(self.process, modules))

    def _record_frameworks(self, versions: dict[str, str]) -> None:
        known, label = self._journal.evidence.frameworks, self._task.request.label
        if self.process and any(
            label not in known.get(version, ()) for version in versions.items()
        ):
            self._journal.emit(ev.FrameworksLoaded(self.process, versions))

    def record_bad_end(self, end: RawResult) -> None:
        how, output = self._journal.secrets.mask(end.error), end.trace
        self.require_space_left()
        error = _bare(output)
        self._require_quick_patterns(error)
        message = f"passed, but the process {how} after its last test"
        if summary := error_texts.childs_error(output):
            message = self._headline(f"{message}: {summary}")
        death = ev.DiedAtExit(
            process=self.process,
            how=how,
            message=message,
            trace=cut_middle(self._journal.secrets.mask(plain(output)), MAX_TRACE_LENGTH),
            shows_expect=error_texts.shows_expect(self._task.question, f"{how}\n{error}"),
            ending=end.ending or Ending.DIED,
        )
        self._journal.emit(death)
        task = self._task
        self._notice(
            f"On {task.request.label}, pytest {how} after the last test of {task.question.name}."
        )

    def _record_lines(self, has_ended: bool = False) -> None:
        lines = self._task.lines
        if lines and self.process and (lines.has_news or (has_ended and lines.counters.are_sought)):
            report = lines.report(self.process, self._task.env, has_ended)
            self._journal.emit(report)
            self.has_seen_enough_lines = lines.are_enough(report.lines)
            for notice in lines.counters.notices if has_ended else ():
                self._journal.notice(notice)

    def record_reads(self, files: FileAudit) -> None:
        """Once the process has ended."""
        self._record_lines(has_ended=True)
        opened = files.opened(self.process, self._task.env)
        secrets = self._journal.secrets
        written = {
            path: [name_in_file(masked_test(f"::{name}", secrets)) for name in names]
            for path, names in opened.written.items()
        }
        opened = opened._replace(written=written)
        is_known = any(known[1:] == opened[1:] for known in self.side.opened)
        if self.process and any(opened[1:]) and not is_known:
            self._journal.emit(opened)

    def record_wedge(self, culprit: str, error: str, victim: str = "") -> None:
        message = self._headline(plain(error))
        wedge = ev.DeviceWedged(self.process, culprit=culprit, message=message, victim=victim)
        self._journal.emit(wedge)

    def keep_artifacts(self) -> None:
        """After a failure, copies them out of the tree, which the next side will wipe."""
        if self._task.lines or not (self._has_new_failure and self._host.artifacts):
            return
        self._has_new_failure = False
        root = self._task.tree.root
        for path in filter(glob_matcher(self._host.artifacts), scan(root)):
            if (root / path).is_file() and not (root / path).is_symlink():
                with contextlib.suppress(OSError):
                    self._keep_artifact(path)

    def _keep_artifact(self, path: str) -> None:
        source = self._task.tree.root / path
        total = sum(self._journal.evidence.artifacts.values()) + source.stat().st_size
        if total > MAX_ARTIFACTS_SIZE:
            limit = f"{MAX_ARTIFACTS_SIZE >> 30} GiB"
            self._notice(f"{path} was not kept: a run keeps {limit} of artifacts at most.")
            return
        side = re.sub(r"[^\w.-]+", "-", self._task.request.label)
        kept = f"artifacts/{side}/{path}"
        target = self._folder.path / kept
        target.parent.mkdir(parents=True, exist_ok=True)
        with open(source, "rb") as original, open(target, "wb") as copy:
            self._journal.secrets.blot(original, copy)
        self._journal.emit(ev.ArtifactKept(path=kept, size=target.stat().st_size))


def _bare(error: str) -> str:
    """Without the parts in which `expect` could be found by accident."""
    return error_texts.without_source_lines(error_texts.without_footer(plain(error)))
