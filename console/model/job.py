"""A job: all that one host needs to know in order to finish without its controller."""

import json
import re
from typing import Any, Literal, NamedTuple, Optional, TypeVar, Union

from ..base.codec import stored, to_data
from ..base.text import one_line, plain
from .events import Result
from .file_kinds import is_beside_product, is_compiled, is_data, matcher_of_tests
from .requirements import split_release
from .settings import ItemSettings
from .ties import Tie
from .titles import title_of_command, title_of_name
from .vocabulary import Depth, Experiment, Find, Isolation, Reason, Sanitizer, Side

Settings = TypeVar("Settings", bound=NamedTuple)
MIN_LIMIT_WITHOUT_DIRECT_TIE = 30.0
# The worker puts pip's command before any build. The judges need to know that there is one.
ONLY_INSTALL = "# pip installs the project, as `packages` says"
_is_a_test = matcher_of_tests(None)


@stored(
    "Machine",
    "ssh ssh_config transport reconnect_timeout workdir checkout devices slots lock_dir keep wrap "
    "shards fault_texts health image engine image_args provider max_time",
    other_keys_in="scheduler_options",
)
class Machine(NamedTuple):
    """How a host is reached, and what of it the console may use."""

    ssh: str = "local"
    ssh_config: str = ""
    transport: Literal["auto", "paramiko", "openssh"] = "auto"
    reconnect_timeout: float = 900
    workdir: str = "~/.cache/patch-console"
    checkout: str = ""
    devices: Optional[list[str]] = None
    slots: int = 1
    lock_dir: str = "/tmp/patch-console-locks"
    keep: int = 50 * 10**9
    wrap: str = ""
    scheduler_options: dict[str, list[str]] = {}  # by the scheduler's key, such as `slurm`
    shards: int = 1
    fault_texts: list[str] = []
    health: str = ""
    image: str = ""
    engine: list[str] = []
    image_args: list[str] = []
    provider: dict[str, Any] = {}  # the keys with which a machine is got for each run, if any
    max_time: float = 12 * 3600

    @property
    def is_local(self) -> bool:
        return self.ssh == "local"

    @property
    def shares_our_python(self) -> bool:
        """Whether the path of an interpreter means the same there as on the controller."""
        return self.is_local and not (self.wrap or self.image)


@stored(
    "Environment",
    "activate python pythonpath env build build_timeout build_outputs overlay teardown record "
    "packages",
)
class Environment(NamedTuple):
    """The Python in which tests run, and how a side's code gets into it."""

    activate: str = ""
    python: str = ""
    pythonpath: Optional[list[str]] = None
    env: dict[str, str] = {}
    build: str = ""
    build_timeout: float = 6 * 3600
    build_outputs: list[str] = []
    overlay: str = ""
    teardown: str = ""
    record: dict[str, str] = {}
    packages: list[str] = []

    @property
    def has_own_build(self) -> bool:
        return self.build not in ("", ONLY_INSTALL)


@stored("Variant", "name packages python env args")
class Variant(NamedTuple):
    """A `[[variant]]` table. With no name, it stands for there being none."""

    name: str = ""
    packages: list[str] = []
    python: str = ""
    env: dict[str, str] = {}
    args: list[str] = []


class Lane(NamedTuple):
    """A host with one variant, by their names. The results of two lanes are never mixed."""

    host: str
    variant: str = ""

    def __str__(self) -> str:
        return f"{self.host} ({one_line(plain(self.variant))})" if self.variant else self.host


@stored(
    "Host",
    "name reproduce_only cwd args timeout isolation start_early test_files artifacts confirm "
    "share_imports stacks_after reach skip_list variant",
    parts="environment machine",
)
class Host(NamedTuple):
    """A `[host.*]` table merged over `[run]`. docs/reference/recipe.md explains each key."""

    name: str
    machine: Machine = Machine()
    environment: Environment = Environment()
    # How tests are run there.
    reproduce_only: bool = False
    cwd: str = "."
    args: list[str] = []
    timeout: float = 600
    isolation: Isolation = Isolation.SHARED
    start_early: bool = True
    test_files: Optional[list[str]] = None
    artifacts: list[str] = []
    confirm: bool = True
    share_imports: bool = True
    stacks_after: float = 60
    reach: Optional[bool] = False  # None: only as far as a green result needs it
    skip_list: str = ""
    variant: Variant = Variant()  # the settings above include it

    @property
    def lane(self) -> Lane:
        return Lane(self.name, self.variant.name)

    @property
    def builds_in_checkout(self) -> bool:
        return bool(self.machine.checkout and self.environment.build)

    def with_machine(self, **changes: Any) -> "Host":
        return self._replace(machine=self.machine._replace(**changes))

    def with_environment(self, **changes: Any) -> "Host":
        return self._replace(environment=self.environment._replace(**changes))


@stored("Rule", "captures", host_pattern="name")
class FlakyRule(NamedTuple):
    """An entry of PyTorch's flaky-rules.json."""

    host_pattern: str
    captures: list[str]  # patterns that must all be found in the test's id or error


@stored(
    "Unit",
    "kind name hosts patches tests command scripts args env timeout isolation gpus runs max_runs "
    "expect expect_regex expect_after trigger reported_at fixed_by bisect successors "
    "unskip worked_at broken_at sanitizer sanitizer_args fail_regex bad_output good_output "
    "find ties foreign edited_functions failed_earlier budget launcher ranks",
    flaky_rules="rules",
    other_keys_in="settings",
)
class Question(NamedTuple):
    """An `[[item]]`, `[[sweep]]`, `[[check]]` or `[[measure]]` of a recipe.

    The fields are what the planner and the runners act on, whatever the kind. Keys that only the
    kind's own code reads are in `settings`.
    """

    kind: str  # a key of KINDS, in questions/table.py
    name: str
    hosts: Optional[list[str]] = None
    patches: Optional[list[str]] = None
    # What to run.
    tests: list[str] = []
    successors: list[str] = []  # entries for where a patch moves those tests; none need exist
    find: Optional[Find] = None  # in place of `tests`; a judge then fills those in
    # From the planner, for a sweep that has an order and for `find`.
    ties: list[Tie] = []
    foreign: list[str] = []  # submodules, in which no tests are sought
    edited_functions: list[str] = []  # as PATH::CLASS::FUNCTION, where each is written
    failed_earlier: list[str] = []  # of a sweep, in the run before. No budget leaves them out
    budget: float = 0  # in seconds, for each side. 0: there is none
    command: str = ""
    scripts: list[str] = []  # files that the command runs; without them, the test is missing
    args: list[str] = []
    env: dict[str, str] = {}
    timeout: float = 0
    isolation: Optional[Isolation] = None
    launcher: list[str] = []
    ranks: int = 0
    gpus: int = 1
    runs: int = 1
    max_runs: int = 1
    unskip: bool = False
    sanitizer: Optional[Sanitizer] = None
    sanitizer_args: list[str] = []
    fail_regex: str = ""
    # What to look for in a failure.
    expect: str = ""
    expect_regex: str = ""
    expect_after: str = ""
    flaky_rules: list[FlakyRule] = []
    bad_output: Optional[str] = None
    good_output: Optional[str] = None
    # Which further trees to make.
    trigger: str = ""
    reported_at: str = ""
    fixed_by: str = ""
    worked_at: str = ""  # a revision, or a release as NAME==VERSION
    broken_at: str = ""
    bisect: Optional[bool] = None
    settings: dict[str, Any] = {}

    @property
    def key(self) -> str:
        """Names the question in trials and events."""
        return question_key(self.kind, self.name)

    @property
    def title(self) -> str:
        """For headings. A draft adds a patch to a name only to keep names apart."""
        if self.name == self.command:
            return title_of_command(self.command)
        suffix = f" ({self.patches[0]})" if self.patches and len(self.patches) == 1 else ""
        return title_of_name(self.name.removesuffix(suffix), self.tests)

    def settings_as(self, record: type[Settings]) -> Settings:
        """One of `settings.py`. For a question of another kind it has only defaults."""
        make: Any = record
        own: Settings = make(**{k: v for k, v in self.settings.items() if k in record._fields})
        return own

    def what_runs(self) -> dict[str, Any]:
        """Its keys, less those that only say how often it runs, and how it is judged or shown."""
        idle = ("runs", "max_runs", "notes", "issue", "why", "margin", "claim", "confirm")
        ties = [tie._replace(why="") for tie in self.ties]
        data = to_data(self._replace(ties=ties, failed_earlier=[]))
        return {key: value for key, value in data.items() if key not in idle}

    @property
    def limit_without_direct_tie(self) -> float:
        """In seconds, for one test of a sweep that has a budget. Or one could take all of it."""
        return max(self.budget / 3, MIN_LIMIT_WITHOUT_DIRECT_TIE)

    @property
    def bisected_package(self) -> str:
        return split_release(self.worked_at)[0]

    @property
    def has_ranks(self) -> bool:
        return bool(self.launcher or self.ranks)

    def asks_to_confirm(self, host: Host) -> bool:
        """Its own `confirm`, or else the host's."""
        own = self.settings_as(ItemSettings).confirm
        return host.confirm if own is None else own

    @property
    def expects_an_error(self) -> bool:
        """Whether only one kind of failure is the bug."""
        return bool(self.expect or self.expect_regex) or self.bad_output is not None

    @property
    def is_judged_by_output(self) -> bool:
        return self.bad_output is not None or self.good_output is not None


def launcher_words(question: Question) -> list[str]:
    """Empty if it has no ranks."""
    if question.ranks:
        return ["torchrun", "--no-python", "--nproc-per-node", str(question.ranks)]
    return question.launcher


def ranks_named_in(launcher: list[str]) -> int:
    """0 if its options do not say."""
    found = re.search(
        r" (?:-n|-np|--ntasks|--nproc[-_]per[-_]node)[ =](\d{1,4})\b", " ".join(launcher)
    )
    return int(found[1]) if found else 0


def question_key(kind: str, name: str) -> str:
    return f"{kind}:{name}"


def split_question_key(key: str) -> tuple[str, str]:
    """The kind and the name."""
    kind, _, name = key.partition(":")
    return kind, name


@stored("FileChange", "path added removed is_test")
class FileChange(NamedTuple):
    path: str
    added: int = 0
    removed: int = 0
    is_test: bool = False


@stored("Statement", "lines first last scope depth is_whole")
class Statement(NamedTuple):
    """It has run once Python has been anywhere from `first` to `last`, in that scope."""

    lines: list[int]  # those that the patch changes
    first: int
    last: int
    scope: str  # the function or class around it, or `<module>`
    depth: Depth = Depth.FUNCTION
    is_whole: bool = True  # False for a part that Python may pass over, such as a lambda


@stored("ChangedFunction", "name lines depth first last starts may_run_unseen")
class ChangedFunction(NamedTuple):
    """Of C, C++ or CUDA. Only the host's compiler knows which of its lines have code."""

    name: str  # empty for the lines outside functions
    lines: list[int]  # those that the patch changes, less comments and lone braces
    depth: Depth = Depth.FUNCTION
    first: int = 0
    last: int = 0
    starts: list[int] = []  # of the statements that are changed, or that follow a deletion
    may_run_unseen: bool = False  # also on a GPU, or in the compiler


@stored("ChangedCode", "path statements unmeasured input_lines functions is_counted submodule")
class ChangedCode(NamedTuple):
    """For `reach`: what a patch adds or changes in one file."""

    path: str
    statements: list[Statement] = []
    unmeasured: list[int] = []  # lines that nothing can follow
    input_lines: list[int] = []  # of a template or a compiled source, which counts as a whole
    functions: Optional[list[ChangedFunction]] = None  # of a source that gcov could follow
    is_counted: bool = False  # gcov does follow it, so the judge has put statements in their place
    submodule: str = ""  # that holds it, if the patch moves that to another commit

    @property
    def lines(self) -> list[int]:
        in_statements = {line for statement in self.statements for line in statement.lines}
        return sorted(in_statements.union(self.input_lines))


@stored("Pins", "lines files are_additions")
class Pins(NamedTuple):
    """What a patch changes in the project's list of the packages that it needs."""

    lines: list[str] = []  # the requirements that are new, such as `numpy>=2`
    files: list[str] = []  # also those from which it only takes one away
    are_additions: bool = False  # it names more packages, and leaves the others' lines alone


@stored(
    "Patch",
    "name source base commit on files problem detail edited_tests deleted statement_ends "
    "changed_code changed_kernels moved_tests subject change bumped pins stack_change",
)
class Patch(NamedTuple):
    """A candidate patch, applied. It has a commit or a problem."""

    name: str
    source: str  # where it came from, for people
    base: str = ""  # the commit that it is judged against
    commit: str = ""
    on: Optional[str] = None  # the patch below it in a stack
    files: list[FileChange] = []
    problem: Optional[Reason] = None
    detail: str = ""
    # The base's tests that may be judged otherwise with its test files, each as PATH or
    # PATH::FUNCTION. None: any test, as when it changes a fixture.
    edited_tests: Optional[list[str]] = None
    deleted: list[str] = []  # files
    moved_tests: dict[str, str] = {}  # the new id of each function, by its old one
    # By PATH:LINE in an edited test of the base: the line at which that statement now ends.
    statement_ends: dict[str, int] = {}
    changed_code: list[ChangedCode] = []  # none with `reach = false`
    changed_kernels: list[str] = []  # with a sanitizer: files whose CUDA device code it changes
    subject: str = ""  # of its first commit, which stays when a branch gains more
    change: str = ""  # the `change_id` of its source, which is the same on any base
    bumped: list[str] = []  # submodules that it adds, or moves to another commit
    pins: Pins = Pins()
    stack_change: str = ""  # with `on`: the `change_id` of it and all below it together

    @property
    def has_lines_to_reach(self) -> bool:
        return any(code.lines for code in self.changed_code)

    @property
    def code_files(self) -> list[str]:
        return [file.path for file in self.files if not file.is_test]

    @property
    def changes_code(self) -> bool:
        return any(not file.is_test for file in self.files)

    @property
    def changes_tests(self) -> bool:
        return any(file.is_test for file in self.files)

    @property
    def changes_compiled(self) -> bool:
        return any(map(is_compiled, self.code_files))

    @property
    def compiled_sources(self) -> list[str]:
        """Those that it adds or edits, in code and in tests."""
        paths = [file.path for file in self.files if is_compiled(file.path)]
        deleted = set(self.deleted)
        return [path for path in paths if path not in deleted and not self.is_aside(path)]

    def bumped_around(self, path: str) -> str:
        return next((folder for folder in self.bumped if path.startswith(f"{folder}/")), "")

    def is_aside(self, path: str) -> bool:
        """Whether it is a test or an example of a bumped submodule, which no project builds."""
        folder = self.bumped_around(path)
        own = path.removeprefix(f"{folder}/")
        return bool(folder) and (is_beside_product(own) or _is_a_test(own))

    @property
    def data_files(self) -> list[str]:
        return list(filter(is_data, self.code_files))


@stored("History", "commits subjects ends_at_base first_suspect bisect filled")
class History(NamedTuple):
    """Commits at which to try today's tests, oldest first.

    The bug should show at the first, or for an item with `worked_at` be absent there.
    """

    commits: list[str]
    subjects: list[str]
    ends_at_base: bool = True  # the last commit then needs no run of its own
    first_suspect: int = 1  # commits before this one cannot be the one
    bisect: bool = True
    filled: dict[str, str] = {}  # by each commit that has submodules or LFS files

    def on_host(self, commit: str) -> str:
        return self.filled.get(commit, commit)


class OldTree(NamedTuple):
    """An old commit's code with today's tests. Few are needed, so the host puts them together."""

    code: str
    tests: str
    base: str

    @property
    def key(self) -> str:
        """Stands in requests and events where any other tree has its commit."""
        return f"{self.code}:{self.tests}:{self.base}"


class EditedTree(NamedTuple):
    """A side with some files replaced. The evidence decides which, so the host puts it together."""

    commit: str
    paths: list[str]
    # A commit. With none, a file is made uncompilable, and a PATH:LINE of Python is made to raise.
    taken_from: str = ""

    @property
    def key(self) -> str:
        return json.dumps(self)


class ReleaseTree(NamedTuple):
    """A tree whose tests get one release of a package, whatever `packages` says of it."""

    release: str  # NAME==VERSION
    tree: str  # its key

    @property
    def key(self) -> str:
        return f"{self.release} {self.tree}"


Tree = Union[str, OldTree, EditedTree, ReleaseTree]  # the first is a commit


def tree_of(key: str) -> Tree:
    """Jobs and journals hold a tree's key. No other code looks into one."""
    if key.startswith("["):
        return EditedTree(*json.loads(key))
    if " " in key:
        return ReleaseTree(*key.split(" ", 1))
    return OldTree(*key.split(":")) if ":" in key else key


@stored("BenchmarkFile", "path is_new is_a_guess")
class BenchmarkFile(NamedTuple):
    path: str
    is_new: bool = False
    is_a_guess: bool = False  # it may as well be the code under test


@stored("Tag", "name distance is_annotated")
class Tag(NamedTuple):
    """What `git describe` needs to know of a commit's history."""

    name: str
    distance: int  # in commits
    is_annotated: bool = False


@stored("Standing", "run fingerprint headline reason excuse")
class Standing(NamedTuple):
    """For `rerun`: an answer that was green or excused. It holds while the host is the same."""

    run: str
    fingerprint: str
    headline: str = ""
    reason: Optional[Reason] = None
    excuse: str = ""


@stored(
    "Trial",
    "patch sides problem detail history is_deferred benchmark standing",
    question="unit",
    is_rival="rival",
)
class Trial(NamedTuple):
    """One question asked of one patch, or of the base alone."""

    question: str  # its key
    patch: Optional[str]
    sides: dict[Side, str] = {}  # each side's commit
    problem: Optional[Reason] = None  # known before any host is touched
    detail: str = ""
    history: Optional[History] = None
    is_rival: bool = False  # one of several patches, of which one must fix the item
    is_deferred: bool = False  # for `rerun`: it was green, so it waits until nothing else is red
    benchmark: list[BenchmarkFile] = []  # what the base side takes from the patch
    standing: Optional[Standing] = None


@stored("Ablation", "patch path header trees")
class Ablation(NamedTuple):
    """For `explain`: a patch with one hunk left out."""

    patch: str
    path: str
    header: str
    trees: dict[str, str]  # by question, since an item's trigger is part of its tree


@stored("Target", "patch tree tests runs", question="unit")
class FixedItem(NamedTuple):
    """For `explain`: the tests to try on a patch's ablations."""

    question: str
    patch: str
    tree: str
    tests: list[str]  # all of the item's that pass with the patch, in order
    runs: int


@stored("EarlierRun", "run question tree software results is_before_edit")
class EarlierRun(NamedTuple):
    """For `rerun`: what one run saw on one tree. This run's results are added to it."""

    run: str
    question: str
    tree: str
    software: str  # as in HostDescribed
    results: list[Result]  # each with the process 0
    is_before_edit: bool = False  # the question has been edited since, so only bad results count


@stored("Reuse", "run fingerprint events places")
class Reuse(NamedTuple):
    """For `rerun`: earlier events about the base, valid if the host's fingerprint is the same."""

    run: str
    fingerprint: str
    events: list[Any]  # as in a journal
    places: list[str] = []  # the node and the devices, which a test's before and after must share


@stored(
    "Job",
    "run project host origin object_format patches trials ablations own_tests shard reuse "
    "earlier submodules unshipped experiments seed tags ticket behind starts_with_patch "
    "looks_for_releases",
    questions="units",
    fixed_items="targets",
)
class Job(NamedTuple):
    """One lane's work in a run. It has trials or, for `explain`, ablations. It never changes."""

    run: str
    project: str
    host: Host
    origin: str  # the base as the host gets it, before base_patches
    object_format: str = "sha1"
    questions: list[Question] = []
    patches: list[Patch] = []
    trials: list[Trial] = []
    ablations: list[Ablation] = []
    fixed_items: list[FixedItem] = []
    own_tests: list[str] = []  # files that items run, which are tests wherever they lie
    shard: int = 0
    reuse: Optional[Reuse] = None
    earlier: list[EarlierRun] = []
    submodules: list[str] = []  # whose files a side has
    unshipped: list[str] = []  # what a side lacks: submodules, which end in a slash, and LFS files
    experiments: list[str] = []  # those that it was planned with, each an Experiment
    seed: int = 0  # for plugins that shuffle the tests
    tags: dict[str, list[Tag]] = {}  # by commit: the origin, and the oldest of each history
    ticket: str = ""  # in a batch: the lowest ticket gets the next turn on the host
    behind: str = ""  # the run whose job is just ahead of it there
    starts_with_patch: bool = False  # the patched side runs first, for someone who is waiting
    looks_for_releases: bool = False  # with --fetch: `packages` is resolved anew

    def has_experiment(self, experiment: Experiment) -> bool:
        return experiment in self.experiments

    @property
    def bisected(self) -> Optional[Question]:
        """An item that looks for a package's bad release. All such items name the same."""
        return next((question for question in self.questions if question.bisected_package), None)

    @property
    def has_packages(self) -> bool:
        return bool(self.questions and (self.host.environment.packages or self.bisected))

    @property
    def is_explanation(self) -> bool:
        return bool(self.fixed_items)

    def question(self, key: str) -> Question:
        return next(question for question in self.questions if question.key == key)

    def patch(self, name: Optional[str]) -> Optional[Patch]:
        return next((patch for patch in self.patches if patch.name == name), None)

    def commits(self) -> list[str]:
        """Every commit that the host needs."""
        found = [self.origin]
        found += [item.tree for item in self.fixed_items]
        for patch in self.patches:
            found += [patch.base, patch.commit]
        for ablation in self.ablations:
            found += ablation.trees.values()
        for trial in self.trials:
            found += trial.sides.values()
            if trial.history:
                found += map(trial.history.on_host, trial.history.commits)
        return [key for key in dict.fromkeys(found) if key and isinstance(tree_of(key), str)]
