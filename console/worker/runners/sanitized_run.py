"""One process under a sanitizer. Whatever the tool finds there is charged to its one test."""

from __future__ import annotations

import glob
import shutil
import tempfile
from pathlib import Path

from ...base.files import last_line, remove, require_space, size_of
from ...base.text import cut_middle
from ...model.events import Sanitized
from ...model.vocabulary import PASSES, Status
from ..job.journal import Journal
from ..job.output import OutputWriter
from ..job.output_search import OutputSearch
from ..sanitizers.table import TOOLS
from ..sanitizers.tool import Remains
from ..workspace.listing import BLOCK_SIZE
from .task import RawResult, Task

MAX_FINDINGS = 20
MAX_NAMED = 200
MAX_REPORT_LENGTH = 4000
_REPORT = "report."  # ASan and UBSan make such a file only for a finding


class SanitizedRun:
    def __init__(self, task: Task, env: dict[str, str], journal: Journal, scratch: Path) -> None:
        assert task.question.sanitizer
        self._tool = TOOLS[task.question.sanitizer]
        self._task = task
        self._journal = journal
        self._scratch = scratch
        self._folder = Path(tempfile.mkdtemp(dir=scratch))
        self._printed = OutputSearch(self._tool.marks)
        arguments = task.question.sanitizer_args
        self.env = env | self._tool.variables(env, arguments, self._folder)
        self.prefix = self._tool.prefix(env, arguments, self._folder)

    def hear(self, output: bytes) -> None:
        self._printed.feed(output)

    def with_fault(self, result: RawResult) -> RawResult:
        """For a file that could not be imported, in a process that goes on."""
        fault = self._tool.fault_in(result.error)
        return result._replace(sanitized=Sanitized(fault=fault)) if fault else result

    def conclude(self, result: RawResult) -> RawResult:
        """Once the process has ended, since a tool may report only then."""
        tree = self._task.tree
        own = [
            folder
            for folder in (tree.root, tree.overlay, tree.python.layer, tree.caches, self._scratch)
            if folder
        ]
        remains = Remains(
            self._folder,
            self.env,
            self._printed.finish(),
            self._locate,
            [folder.resolve() for folder in own],
        )
        by_message = {finding.message: finding for finding in self._tool.findings(remains)}
        findings = list(by_message.values())[:MAX_FINDINGS]
        proof = self._tool.proof(remains)
        if not findings and (cut := self._cut_files(has_proof=not (proof.doubt or proof.fault))):
            require_space(self._folder)
            self._task.doubt_the_disk(result.test)
            if any(name.startswith(_REPORT) for name in cut):
                proof = proof._replace(fault="It began a report, and could not write it.")
        if not findings:
            fault = proof.fault or self._tool.fault_in(result.error)
            return result._replace(sanitized=proof._replace(fault=fault))

        mask = self._journal.secrets.mask
        reports = "\n\n".join(
            cut_middle(mask(finding.report), MAX_REPORT_LENGTH) for finding in findings
        )
        if not remains.printed:
            OutputWriter(self._journal, self._task.label).feed(f"{reports}\n".encode())
        own_error = "" if result.status in PASSES else result.error
        is_import = result.status is Status.UNCOLLECTABLE
        return result._replace(
            status=result.status if is_import else Status.FAILED,
            error="\n".join([*(finding.message for finding in findings), reports, own_error]),
            trace=f"{reports}\n\n{result.trace}".strip(),
            log_to=self._journal.log_size,
            # Any statement may be the one, so no later run is watched for it.
            failed_at=[],
            missed=None,
            fails_pytest=False,
            sanitized=proof._replace(
                doubt="",
                fault="",
                findings=list(by_message)[:MAX_NAMED],
                has_passed=result.status in PASSES,
            ),
        )

    def _cut_files(self, has_proof: bool) -> list[str]:
        """Those that end as they would on a full disk. The tools do not say when a write fails."""
        cut = []
        for file in self._folder.iterdir():
            size = size_of(file)
            if size == 0:  # a tool may rightly have nothing to say of a child
                is_cut = file.name.startswith(_REPORT) or not has_proof
            else:
                is_cut = size % BLOCK_SIZE == 0 and not last_line(file).endswith(b"\n")
            if is_cut:
                cut.append(file.name)
        return cut

    def close(self) -> None:
        remove(self._folder)

    def _locate(self, name: str) -> Path | None:
        """The process may have changed its folder, so the tree is searched as a last resort."""
        task = self._task
        path = task.cwd / (
            name if "/" in name else shutil.which(name, path=task.env.get("PATH")) or name
        )
        if path.is_file() or name.startswith("/"):
            return path.resolve()
        found = [match for match in task.tree.root.rglob(glob.escape(path.name)) if match.is_file()]
        return found[0].resolve() if len(found) == 1 else None
