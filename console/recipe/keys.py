"""A recipe's keys. Each kind of question and each queue brings its own."""

from typing import Any

from console.model import values
from console.model.values import Key, Keys
from console.model.vocabulary import Isolation
from console.providers.table import PROVIDER_KEYS
from console.questions.table import KINDS
from console.schedulers.table import QUEUES

TOP: Keys = {
    "title": Key(
        values.WORD,
        "The title of the summary. Default: the patch's subject, or the name of the first item.",
    ),
    "issue": Key(values.LABEL, "The issue to link in the summary, as `owner/repo#N` or a URL."),
    "repo": Key(
        values.NAME,
        "The git repository to test: a path, a git URL or `HOST:PATH`. Default: the "
        "repository that contains the recipe, or else the current folder.",
    ),
    "folder": Key(
        values.WORD,
        "A plain folder to test instead of a `repo`. Its current contents are the base.",
    ),
    "base": Key(
        values.NAME,
        "The revision that patches are applied to. Default: the commit where the first "
        "`branch` patch left the default branch; otherwise the start of the `commits` range, "
        "if `HEAD` contains the range; otherwise `HEAD`.",
    ),
    "hosts": Key(
        values.NAMES,
        'The hosts to run on. The whole recipe runs on each host. Default: `["local"]`.',
    ),
    "base_patches": Key(
        values.WORDS, "Patch files to apply to every side. The summary lists them."
    ),
    "notes": Key(
        values.TEXT, "Your notes in Markdown. The summary shows them as the author's words."
    ),
    "reach": Key(values.FLAG, "The same as `reach` in `[run]`."),
}
OF_MACHINE = {"activate", "python", "teardown", "health"}  # of RUN, those that differ by machine
RUN: Keys = {
    "activate": Key(
        values.TEXT,
        "Bash to run on the host before anything else, such as `conda activate pytorch`.",
    ),
    "python": Key(
        values.WORD,
        "The interpreter, Python 3.9 or later. It must have pytest 7 or later, unless you set "
        "`packages`. Default: `python3`.",
    ),
    "packages": Key(
        values.REQUIREMENTS,
        "Packages to [install](../how-to/install-packages.md), as lines of a requirements "
        "file. They go into a virtual environment on top of `python`.",
    ),
    "cwd": Key(
        values.WORD, "The folder in which pytest starts, relative to the root of the source tree."
    ),
    "pythonpath": Key(
        values.WORDS,
        "Folders to import from, relative to the root of the source tree. Set `[]` to test "
        "the installed package. Default: `.` and `src`.",
    ),
    "args": Key(values.ARGUMENTS, "Arguments to add to every pytest call."),
    "env": Key(
        values.VARIABLES,
        "Environment variables for every command. Values are used literally, without expansion.",
    ),
    "timeout": Key(
        values.DURATION,
        'The time limit for one test, or for importing one test file. Default: `"10m"`.',
    ),
    "stacks_after": Key(
        values.DURATION,
        "Log the stacks of a test's threads when the test has printed nothing for this long. "
        'Default: `"1m"`.',
    ),
    "isolation": Key(
        values.choice(*Isolation),
        "How tests are [isolated](../concepts/isolation.md): `shared` runs them in one "
        "interpreter, `process` starts an interpreter for each test, and `fork` makes a fork "
        "for each test. Default: `shared`.",
    ),
    "share_imports": Key(
        values.FLAG,
        "Import test files once for all items that have the same files and settings. Default: "
        "true.",
    ),
    "start_early": Key(
        values.FLAG,
        "Start the next interpreters early, so that they import while other tests run. "
        "Default: true.",
    ),
    "test_files": Key(
        values.WORDS,
        "Globs for the paths that count as [test files](../concepts/sides.md). They replace "
        "the default globs. `conftest.py` always counts.",
    ),
    "confirm": Key(
        values.FLAG,
        "Require a failure to appear again without the patch, after the patched side has run. "
        "Default: true.",
    ),
    "reach": Key(
        values.FLAG,
        "Controls [diff coverage](../concepts/diff-coverage.md). `true` reports all changed "
        "lines that passing tests execute, as `verify` does. `false` lets a patch be green "
        "even if no changed line ran. Default: measure only as much as a green result "
        "requires.",
    ),
    "skip_list": Key(
        values.TEXT,
        "Bash that prints the tests for sweeps to [skip](#skip-lists). It runs in the root of "
        "each side's source tree.",
    ),
    "build": Key(
        values.TEXT,
        "Bash that [builds](../how-to/build-from-source.md) the project. It runs in the root "
        "of the source tree.",
    ),
    "build_timeout": Key(values.DURATION, 'The time limit for one build. Default: `"6h"`.'),
    "build_outputs": Key(
        values.WORDS,
        "Globs that match every file the build leaves in the source tree. Set this to let "
        "builds be cached.",
    ),
    "overlay": Key(
        values.TEXT,
        "The name of an installed package. Instead of a build, the patch's Python changes are "
        "applied to a private copy of that package.",
    ),
    "teardown": Key(
        values.TEXT, "Bash to run at the end of every run that has started, however the run ends."
    ),
    "artifacts": Key(
        values.WORDS, "Globs for files to download from the source tree after a failure."
    ),
    "fault_texts": Key(
        values.WORDS, "Error texts that indicate a GPU fault, in addition to the built-in texts."
    ),
    "health": Key(
        values.TEXT,
        "Bash that exits with 0 while the GPU works. Default: a check with the vendor's tool.",
    ),
    "record": Key(
        values.TABLE,
        'A table of names and commands, such as `{ cuda = "nvcc --version" }`. The summary '
        "shows the output of each command.",
    ),
}
HOST: Keys = {
    "ssh": Key(
        values.NAME,
        'The SSH destination, or `"local"` for this machine. Default: the name of the host.',
    ),
    "ssh_config": Key(values.WORD, "An SSH config file to use instead of your own."),
    "transport": Key(
        values.choice("auto", "paramiko", "openssh"),
        "The SSH client: `paramiko`, `openssh` or `auto`. `auto` uses paramiko, and switches "
        "to OpenSSH if paramiko cannot log in. Default: `auto`.",
    ),
    "reconnect_timeout": Key(
        values.DURATION, 'How long to keep trying to restore a lost connection. Default: `"15m"`.'
    ),
    "workdir": Key(
        values.WORD,
        "The folder on the host for source trees, builds and jobs. Default: "
        "`~/.cache/patch-console`.",
    ),
    "checkout": Key(
        values.WORD,
        "An existing, built checkout on the host. The run works in it, and restores it afterwards.",
    ),
    "devices": Key(
        values.LABELS,
        "The [GPUs](../how-to/choose-gpus.md) that a run may use, by index, `index:slice`, "
        "`vendor:index` or UUID. Default: one free GPU.",
    ),
    "slots": Key(
        values.number(1, 1024), "How many tests may run at once on a host with no GPU. Default: 1."
    ),
    "lock_dir": Key(
        values.WORD,
        "The folder for the GPU locks, shared by all users of the host. Default: "
        "`/tmp/patch-console-locks`.",
    ),
    "keep": Key(
        values.SIZE,
        "The disk space that source trees, package layers, builds and compiled kernels may "
        'take on the host. Default: `"50GB"`.',
    ),
    "reproduce_only": Key(
        values.FLAG,
        "Run the tests only without the patch on this host, for example on a nightly wheel.",
    ),
    "wrap": Key(
        values.TEXT,
        "A command that wraps everything run on the host, such as `docker exec -i rocm`.",
    ),
    **{key: Key(values.ARGUMENTS, queue.about) for key, queue in QUEUES.items()},
    "shards": Key(
        values.number(1, 256),
        "Split the work into this many jobs. Requires `slurm` or `kubernetes`.",
    ),
    "image": Key(
        values.NAME, "Run in a [container](../how-to/use-containers-and-clouds.md) of this image."
    ),
    "engine": Key(
        values.ARGUMENTS,
        "The container engine, such as `sudo -n docker`. Default: `docker` if it responds, "
        "otherwise `podman`.",
    ),
    "image_args": Key(
        values.ARGUMENTS, "Extra options for the container engine's `run` command, or for pyxis."
    ),
    **PROVIDER_KEYS,
    "max_time": Key(
        values.DURATION,
        "The time limit of a pod. An `acquire` command receives the value as "
        '`CONSOLE_MAX_SECONDS`. Default: `"12h"`.',
    ),
}
PATCH: Keys = {
    "name": Key(
        values.WORD,
        "The name of the patch. Default: the branch, or the file name without its suffix.",
    ),
    "branch": Key(
        values.NAME,
        "A branch. The patch is only [the branch's own changes](#how-patches-are-applied).",
    ),
    "file": Key(values.WORD, "A diff, a `git format-patch` series, or a folder of such files."),
    "commits": Key(values.NAME, "A range of commits such as `abc123..def456`, or one commit."),
    "pr": Key(
        values.number(1, 10**9),
        "The number of a pull request. The patch is `refs/pull/N/head` of the repository's origin.",
    ),
    "uncommitted": Key(
        values.FLAG,
        "Use your [uncommitted work](#uncommitted-work) as the patch. With `branch`, the "
        "patch also includes the branch's commits.",
    ),
    "stack": Key(
        values.FLAG,
        "Make each commit of `commits` a separate patch, named `NAME.1`, `NAME.2` and so on.",
    ),
    "on": Key(
        values.WORD,
        "The name of another patch. This patch is applied on top of that patch, and compared "
        "with it.",
    ),
}
VARIANT: Keys = {
    "name": Key(
        values.LABEL, "The name of the variant, which labels its column in the summary. Required."
    ),
    "packages": Key(
        values.REQUIREMENTS,
        "Packages to add to the host's `packages`. A line here replaces the host's line for "
        "the same package.",
    ),
    "python": Key(values.WORD, "Overrides the host's `python`."),
    "env": Key(values.VARIABLES, "Environment variables to add to the host's `env`."),
    "args": Key(values.ARGUMENTS, "pytest arguments to add to the host's `args`."),
}
LISTS = {"patch": PATCH} | {name: kind.keys for name, kind in KINDS.items()} | {"variant": VARIANT}


def json_schema() -> dict[str, Any]:
    def table(keys: Keys, **sections: Any) -> dict[str, Any]:
        own = {name: {**key.type.schema, "description": key.about} for name, key in keys.items()}
        return {"type": "object", "additionalProperties": False, "properties": own | sections}

    lists = {name: {"type": "array", "items": table(keys)} for name, keys in LISTS.items()}
    hosts = {"type": "object", "additionalProperties": table(HOST | RUN)}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "patch-console recipe",
        **table(TOP, run=table(RUN), host=hosts, **lists),
    }
