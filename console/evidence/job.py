"""A job: all that one host needs to know in order to finish without its controller."""

from typing import Any, NamedTuple, Optional

from .paths import is_compiled


class Host(NamedTuple):
    """A `[host.*]` table laid over `[run]`. docs/recipes.md explains each key."""

    name: str
    ssh: str = "local"
    ssh_config: str = ""
    transport: str = "auto"
    reconnect_timeout: float = 900
    workdir: str = "~/.cache/patch-console"
    checkout: str = ""
    devices: Optional[list[str]] = None
    slots: int = 1
    lock_dir: str = "/tmp/patch-console-locks"
    keep: int = 50 * 10**9
    reproduce_only: bool = False
    wrap: str = ""
    slurm: Optional[list[str]] = None
    shards: int = 1
    activate: str = ""
    python: str = ""
    cwd: str = "."
    pythonpath: Optional[list[str]] = None
    args: list[str] = []
    env: dict[str, str] = {}
    timeout: float = 600
    isolation: str = "shared"
    start_early: bool = True
    test_files: Optional[list[str]] = None
    build: str = ""
    build_timeout: float = 6 * 3600
    build_outputs: list[str] = []
    overlay: str = ""
    teardown: str = ""
    artifacts: list[str] = []
    fault_texts: list[str] = []
    health: str = ""
    record: dict[str, str] = {}


class Rule(NamedTuple):
    """An entry of flaky-rules.json."""

    name: str
    captures: list[str]


class Unit(NamedTuple):
    """An item, a sweep or a check."""

    kind: str
    name: str
    tests: list[str] = []
    command: str = ""
    scripts: list[str] = []  # files that the command runs; where one is absent, the test is missing
    args: list[str] = []
    env: dict[str, str] = {}
    timeout: float = 0
    isolation: str = ""
    hosts: Optional[list[str]] = None
    patches: Optional[list[str]] = None
    issue: str = ""
    notes: str = ""
    expect: str = ""
    expect_regex: str = ""
    expect_after: str = ""
    runs: int = 1
    max_runs: int = 1
    trigger: str = ""
    fix_in_test: bool = False
    reported_at: str = ""
    fixed_by: str = ""
    bisect: Optional[bool] = None
    gpus: int = 1
    unstable: list[str] = []
    rules: list[Rule] = []

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.name}"

    @property
    def expects(self) -> bool:
        return bool(self.expect or self.expect_regex)


class FileChange(NamedTuple):
    path: str
    added: int = 0
    removed: int = 0
    is_test: bool = False


class Patch(NamedTuple):
    name: str
    source: str
    base: str = ""  # the commit that it is judged against
    commit: str = ""
    on: Optional[str] = None
    files: list[FileChange] = []
    problem: str = ""  # the reason why there is no commit
    detail: str = ""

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


class History(NamedTuple):
    """Commits at which to try today's tests, oldest first. The bug should show at the first."""

    commits: list[str]
    subjects: list[str]
    ends_at_base: bool = True  # the last commit is then known to pass
    first_suspect: int = 1  # commits before this one cannot be the fix
    bisect: bool = True


class Trial(NamedTuple):
    """One unit tried with one patch, or with none."""

    unit: str
    patch: Optional[str]
    sides: dict[str, str] = {}  # the side's name: its commit
    problem: str = ""
    detail: str = ""
    history: Optional[History] = None
    rival: bool = False  # one of several patches, of which one must fix the item


class Ablation(NamedTuple):
    """A patch with one hunk left out."""

    patch: str
    path: str
    header: str
    trees: dict[str, str]  # by unit, since an item's trigger is part of its tree


class Target(NamedTuple):
    """Tests that a patch fixed, to be tried on its ablations."""

    unit: str
    patch: str
    tree: str
    tests: list[str]  # all of the item's that pass with the patch, in order
    runs: int


class Reuse(NamedTuple):
    """An earlier run's events about the base, valid while the host's fingerprint is the same."""

    run: str
    fingerprint: str
    events: list[Any]


class Job(NamedTuple):
    run: str
    project: str
    host: Host
    origin: str  # the base, before base_patches
    object_format: str = "sha1"
    units: list[Unit] = []
    patches: list[Patch] = []
    trials: list[Trial] = []
    ablations: list[Ablation] = []
    targets: list[Target] = []
    own_tests: list[str] = []  # files that items run, which are tests wherever they lie
    shard: int = 0
    reuse: Optional[Reuse] = None

    def unit(self, key: str) -> Unit:
        return next(unit for unit in self.units if unit.key == key)

    def patch(self, name: Optional[str]) -> Optional[Patch]:
        return next((patch for patch in self.patches if patch.name == name), None)

    def commits(self) -> list[str]:
        """Every commit that the host needs."""
        found = [self.origin, *(target.tree for target in self.targets)]
        found += [commit for patch in self.patches for commit in (patch.base, patch.commit)]
        found += [tree for ablation in self.ablations for tree in ablation.trees.values()]
        for trial in self.trials:
            found += [*trial.sides.values(), *(trial.history.commits if trial.history else [])]
        return [commit for commit in dict.fromkeys(found) if commit]
