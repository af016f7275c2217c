"""Runs the real judges and the real pytest runner on a process that is only pretended.

A test is a function of a `Run`. It fails by raising, as `assert` does.
"""

import copy
from collections import Counter
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from console.base.codec import from_data
from console.base.secrets import Secrets
from console.model.job import FileChange, Host, Job, Patch, Question, Trial
from console.model.vocabulary import Experiment, Side
from console.protocol.layout import JobFolder
from console.questions.judgement import judge_job
from console.worker.devices.more_gpus import Skips
from console.worker.job.commands import PlacedTree
from console.worker.job.disk_watch import DiskWatch
from console.worker.job.journal import Journal
from console.worker.runners.file_audit import FileAudit
from console.worker.runners.import_audit import ImportAudit
from console.worker.runners.partition import Partition
from console.worker.runners.pytest import messages, pool, session
from console.worker.runners.pytest.runner import PytestRunner
from console.worker.runners.task import Task

FILE = "test_it.py"
SLOW_IMPORT = "framework"
SIGABRT = -6


class Crash(BaseException):
    pass


def crash(*_):
    raise Crash


class Hang(BaseException):
    pass


class Run:
    """What a test sees: its side, its interpreter's globals, and counters that outlive both."""

    def __init__(self, bench, interpreter):
        self.is_patched = bench.tree == "patched"
        self.is_fork = False
        self.interpreter = interpreter  # its number, which a fork shares
        self.globals = {}
        self.at_exit = []  # functions, which the teardown calls
        self.has_made_check = True
        self.seconds_left = 0
        self.root = bench.root
        self.count = bench.count

    def sleep(self, seconds):
        self.seconds_left -= seconds
        if self.seconds_left < 0:
            raise Hang

    def forked(self):
        fork = copy.copy(self)
        fork.is_fork, fork.globals, fork.at_exit = True, copy.deepcopy(self.globals), []
        return fork


class ScriptedProcess:
    """Says what `inside/` would, in the order that `messages.py` gives.

    A subclass has a generator of messages for each of the three stages.
    """

    sanitizer = None
    output = stacks = SimpleNamespace(tail="", forget_tail=lambda: None, end_line=lambda: None)

    def __init__(self):
        self.code, self.timed_out, self.is_alive = None, False, True
        self._script = self._up_to_the_stop()

    def send(self, message):
        self.code = None
        is_go = isinstance(message, messages.Go)
        self._script = self._from_the_stop(message.fork) if is_go else self._tests(message)

    def receive(self, seconds, idle=None):
        self._seconds = seconds
        try:
            return next(self._script)
        except StopIteration:
            self.code = self.code or 0
        except Crash:
            self.code = SIGABRT
        except Hang:
            self._note_timeout(seconds)
            self.timed_out, self.is_alive = True, False
        return None

    def wait(self, seconds):
        return list(iter(lambda: self.receive(seconds), None))

    def take_match(self):
        return ""

    def end_fork(self, seconds):
        pass

    def end(self, gently=True):
        self.is_alive = False


class FakeProcess(ScriptedProcess):
    def __init__(self, bench, spec):
        self._bench, self._spec = bench, spec
        self._run = self._parent = Run(bench, bench.count("interpreters"))
        super().__init__()

    def _collected(self):
        self._bench.count("collections")
        self._bench.now += self._bench.collection_seconds
        return messages.Collected([f"{FILE}::{name}" for name in self._bench.tests], [], {}, [])

    def _up_to_the_stop(self):
        if self._spec.stop_point == messages.AFTER_COLLECTION:
            yield self._collected()
            has_obstacle = self._spec.inspects and self._bench.opens_device
            yield messages.Stopped(has_obstacle, earlier_point=SLOW_IMPORT)
        else:
            yield messages.Stopped()

    def _from_the_stop(self, fork):
        self._run = self._parent.forked() if fork else self._parent
        if fork:
            yield messages.Forked(1)
        if self._spec.stop_point == SLOW_IMPORT:
            yield self._collected()

    def _tests(self, order):
        run, has_failed = self._run, False
        for test in order.tests:
            yield messages.Began(test)
            run.seconds_left, details = self._seconds, {}
            try:
                self._bench.tests[test.partition("::")[2]](run)
            except Exception as error:
                stack = [(f"{run.root}/{FILE}", 1, test.rpartition("::")[2])]
                details = {"error": f"{type(error).__name__}: {error}", "stacks": [stack]}
            status = "failed" if details else "passed"
            has_failed |= bool(details)
            if not details and any(watch.test == test for watch in order.watches):
                details = {"missed": [] if run.has_made_check else ["its check"]}
            is_last = any(text in details.get("error", "") for text in self._spec.alarming_texts)
            yield messages.Ended(status, 1, details, [], "", is_last)
        if order.exit == "full" or (order.exit == "full_if_passed" and not has_failed):
            for destructor in run.at_exit:
                destructor()

    def _note_timeout(self, seconds):
        self._bench.timeouts.append(seconds)


class Bench:
    """One job with a patch. By default each test is an item."""

    def __init__(self, folder, tests, opens_device=False, collection_seconds=0, **host):
        self.tests, self.opens_device = tests, opens_device
        self.collection_seconds, self.now = collection_seconds, 0
        self.counts, self.timeouts = Counter(), []
        self.root, self.tree = folder / "tree", ""
        self._folder, self._host = JobFolder(folder), from_data(Host, {"name": "box", **host})
        self._user = None
        for made in (self.root, self._folder.scratch):
            made.mkdir()
        for file in (self.root / FILE, self._folder.events, self._folder.output):
            file.touch()
        self.journal = Journal(self._folder, Secrets())

    def count(self, name):
        self.counts[name] += 1
        return self.counts[name]

    def run(self, items=None, **keys):
        """`items` has each one's tests. Returns each one's reason or outcome."""
        keys = {"kind": "item", "runs": 3, "max_runs": 30, **keys}
        questions = [
            from_data(Question, keys | {"name": name, "tests": [f"{FILE}::{t}" for t in tests]})
            for name, tests in (items or {name: [name] for name in self.tests}).items()
        ]
        sides = {side: side.value for side in (Side.BASE, Side.PATCHED)}
        job = Job(
            *("run", "project", self._host, "base"),
            questions=questions,
            patches=[Patch("fix", "", files=[FileChange("lib.txt")])],
            trials=[Trial(question.key, "fix", sides) for question in questions],
            experiments=list(Experiment),
        )
        context = SimpleNamespace(job=job, journal=self.journal, folder=self._folder, commands=None)
        with (
            mock.patch.object(pool, "PytestProcess", lambda _, __, spec: FakeProcess(self, spec)),
            mock.patch.object(session, "time", SimpleNamespace(monotonic=lambda: self.now)),
        ):
            self.items = {item.question.name: item for item in self._serve(job, context).items}
        return {name: item.reason or item.outcome for name, item in self.items.items()}

    def _serve(self, job, context):
        runner = PytestRunner(context)
        for _ in range(100):
            judgement = judge_job(job, self.journal.evidence)
            if not judgement.requests:
                return judgement
            urgent = [
                r for r in judgement.requests if not r.method.comes_last
            ] or judgement.requests
            self.tree = urgent[0].tree
            self._claim(object())
            tasks = [self._task(job, request) for request in urgent if request.tree == self.tree]
            runner.run_together(tasks)
            for task in tasks:
                runner.run(task)
        raise AssertionError("the judges never had enough")

    def _claim(self, user):
        if user != self._user:
            for path in self.root.iterdir():
                if path.name != FILE:
                    path.unlink()
        self._user = user

    def _task(self, job, request):
        tree = PlacedTree(self.root, request.tree, "base")
        slot = SimpleNamespace(devices=[], name="", can_be_checked=False, health_problem=_nothing)
        return Task(
            *(request, job.question(request.question), tree, slot, 0, Partition(), request.label),
            *(self.root, {}, self._host.timeout, None, ImportAudit([], tree, [])),
            files=FileAudit(job, tree, [], self._folder.scratch, lambda path: path == FILE),
            lines=None,
            hung=set(),
            skips=Skips(),
            clean_tree=lambda: self._claim(object()),
            claim_tree=self._claim,
            empty_caches=_nothing,
            disks=DiskWatch([Path(self.root)]),
        )


def _nothing(*_):
    return ""
