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
        values.WORD, "Heads the summary. Default: the patch's subject, or the first item."
    ),
    "issue": Key(values.LABEL, "`owner/repo#N` or a URL, linked in the summary."),
    "repo": Key(
        values.NAME,
        "A path, a git URL or `HOST:PATH`. "
        "Default: the repository around the recipe, else around the current folder.",
    ),
    "folder": Key(values.WORD, "In place of `repo`: a plain folder, taken as the base as it is."),
    "base": Key(
        values.NAME,
        "A revision. Default: where the first branch patch left the default branch; "
        "else the start of `commits` that `HEAD` holds; else `HEAD`.",
    ),
    "hosts": Key(values.NAMES, 'Everything runs on each. Default: `["local"]`.'),
    "base_patches": Key(
        values.WORDS, "Patch files applied to every side, and disclosed in the summary."
    ),
    "notes": Key(values.TEXT, "Markdown, shown in the summary as the author's words."),
    "reach": Key(values.FLAG, "The same as `reach` in `[run]`."),
}
OF_MACHINE = {"activate", "python", "teardown", "health"}  # of RUN, those that differ by machine
RUN: Keys = {
    "activate": Key(values.TEXT, "Bash that runs before anything else on the host."),
    "python": Key(
        values.WORD,
        "The interpreter, 3.9 or later. Without `packages` it needs pytest 7. Default: `python3`.",
    ),
    "packages": Key(
        values.REQUIREMENTS,
        "Lines of a requirements file, [installed](packages.md) in a layer over that Python.",
    ),
    "cwd": Key(values.WORD, "Where pytest starts, relative to the tree."),
    "pythonpath": Key(
        values.WORDS, "Relative to the tree. Default: `.` and `src`. `[]` tests what is installed."
    ),
    "args": Key(values.ARGUMENTS, "Added to every pytest call."),
    "env": Key(values.VARIABLES, "Variables for every command. Values are literal."),
    "timeout": Key(values.DURATION, 'For one test, or for importing one file. Default: `"10m"`.'),
    "stacks_after": Key(
        values.DURATION, 'Show the threads of a test that is silent this long. Default: `"1m"`.'
    ),
    "isolation": Key(
        values.choice(*Isolation),
        "One interpreter for a run, one for each test, or a fork for each.",
    ),
    "share_imports": Key(
        values.FLAG, "Let items with the same files and settings share an import. Default: true."
    ),
    "start_early": Key(
        values.FLAG, "Let the next interpreters import while tests run. Default: true."
    ),
    "test_files": Key(
        values.WORDS,
        "Globs for the paths that are tests, in place of the default ones. `conftest.py` is one.",
    ),
    "confirm": Key(
        values.FLAG, "A failure must show again after the patched side has run. Default: true."
    ),
    "reach": Key(
        values.FLAG,
        "`true` reports all changed lines that passing tests execute, as `verify` does. `false` "
        "lets a patch be green although none ran. Default: only as far as a green result needs it.",
    ),
    "skip_list": Key(
        values.TEXT, "Bash, run in each side's root, that prints the tests for sweeps to skip."
    ),
    "build": Key(values.TEXT, "Bash that builds the tree, run in its root."),
    "build_timeout": Key(values.DURATION, 'Default: `"6h"`.'),
    "build_outputs": Key(
        values.WORDS, "Globs for all that the build leaves in the tree. Lets builds be cached."
    ),
    "overlay": Key(
        values.TEXT,
        "In place of a build: apply Python changes to a private copy of this installed package.",
    ),
    "teardown": Key(values.TEXT, "Bash that runs after a run that has begun, however it ends."),
    "artifacts": Key(values.WORDS, "Globs for files to fetch from the tree after a failure."),
    "fault_texts": Key(
        values.WORDS, "Error texts that mean a device fault, beyond those built in."
    ),
    "health": Key(
        values.TEXT, "Bash that exits 0 while the device works. Default: the vendor's tool."
    ),
    "record": Key(values.TABLE, "Commands, by name, whose outputs the summary shows."),
}
HOST: Keys = {
    "ssh": Key(values.NAME, 'The SSH destination, or `"local"`. Default: the host\'s name.'),
    "ssh_config": Key(values.WORD, "An SSH config file in place of the user's own."),
    "transport": Key(
        values.choice("auto", "paramiko", "openssh"),
        "`auto` takes OpenSSH where paramiko cannot log in.",
    ),
    "reconnect_timeout": Key(
        values.DURATION, 'How long to keep trying a link that was lost. Default: `"15m"`.'
    ),
    "workdir": Key(values.WORD, "Holds trees, builds and jobs. Default: `~/.cache/patch-console`."),
    "checkout": Key(
        values.WORD, "Work in this existing, built checkout, and restore it afterwards."
    ),
    "devices": Key(
        values.LABELS,
        "The GPUs that may be used, by index, `index:slice`, `vendor:index` or UUID. "
        "Default: one free GPU.",
    ),
    "slots": Key(values.number(1, 1024), "On a host with no GPU, how many tests may run at once."),
    "lock_dir": Key(
        values.WORD,
        "Holds the leases of all the host's users. Default: `/tmp/patch-console-locks`.",
    ),
    "keep": Key(values.SIZE, 'The cap on trees, layers, builds and kernels. Default: `"50GB"`.'),
    "reproduce_only": Key(values.FLAG, "Run only the before side here, as on a nightly wheel."),
    "wrap": Key(
        values.TEXT, "A command inside which everything runs, such as `docker exec -i rocm`."
    ),
    **{key: Key(values.ARGUMENTS, queue.about) for key, queue in QUEUES.items()},
    "shards": Key(
        values.number(1, 256), "With `slurm` or `kubernetes`, split the work this many ways."
    ),
    "image": Key(values.NAME, "Run in a [container](machines.md#an-image) of this image."),
    "engine": Key(
        values.ARGUMENTS,
        "What starts it, such as `sudo -n docker`. Default: `docker` if it answers, else `podman`.",
    ),
    "image_args": Key(values.ARGUMENTS, "More options for the engine's `run`, or for pyxis."),
    **PROVIDER_KEYS,
    "max_time": Key(
        values.DURATION,
        'A pod\'s deadline. `acquire` gets it as `CONSOLE_MAX_SECONDS`. Default: `"12h"`.',
    ),
}
PATCH: Keys = {
    "name": Key(values.WORD, "Default: the branch, or the file's stem."),
    "branch": Key(values.NAME, "A branch. Only its own changes count."),
    "file": Key(values.WORD, "A diff, a `format-patch` series, or a folder of them."),
    "commits": Key(values.NAME, "A range such as `abc123..def456`, or one commit."),
    "pr": Key(values.number(1, 10**9), "`refs/pull/N/head` of the repository's origin."),
    "uncommitted": Key(
        values.FLAG,
        "The [uncommitted work](#uncommitted-work). With `branch`: its commits too.",
    ),
    "stack": Key(
        values.FLAG,
        "With `commits`: one patch for each commit, named `NAME.1`, `NAME.2` and so on.",
    ),
    "on": Key(values.WORD, "Apply it on top of that patch, and judge it against that patch."),
}
VARIANT: Keys = {
    "name": Key(values.LABEL, "Heads its column in the summary. Required."),
    "packages": Key(
        values.REQUIREMENTS, "Added to the host's. A line replaces one for the same package."
    ),
    "python": Key(values.WORD, "In place of the host's."),
    "env": Key(values.VARIABLES, "Added to the host's."),
    "args": Key(values.ARGUMENTS, "Added to the host's."),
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
