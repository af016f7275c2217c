"""Every key of a recipe. The checks, the JSON Schema and the reference page all come from here."""

from typing import Any

from console.recipe import values as v

Keys = dict[str, tuple[v.Kind, str]]
MOST_RUNS = 100_000

TOP: Keys = {
    "title": (v.WORD, "Heads the summary. Default: the file's stem."),
    "issue": (v.LABEL, "`owner/repo#N` or a URL, linked in the summary."),
    "repo": (v.NAME, "A path or git URL. Default: the repository around the recipe, else around the current folder."),
    "folder": (v.WORD, "In place of `repo`: a plain folder, taken as the base as it is."),
    "base": (v.NAME, "A revision. Default: where the first branch patch left the default branch, else `HEAD`."),
    "hosts": (v.NAMES, 'Everything runs on each. Default: `["local"]`.'),
    "base_patches": (v.WORDS, "Patch files laid under every side, and disclosed in the summary."),
    "notes": (v.TEXT, "Markdown, shown in the summary as the author's words."),
}
RUN: Keys = {
    "activate": (v.TEXT, "Bash that runs before anything else on the host."),
    "python": (v.WORD, "The interpreter, 3.9 or later, with pytest 7 or later. Default: `python3`."),
    "cwd": (v.WORD, "Where pytest starts, relative to the tree."),
    "pythonpath": (v.WORDS, "Relative to the tree. Default: `.` and `src`. `[]` tests what is installed."),
    "args": (v.ARGUMENTS, "Added to every pytest call."),
    "env": (v.VARIABLES, "Variables for every command. Values are literal."),
    "timeout": (v.DURATION, 'For one test, or for importing one file. Default: `"10m"`.'),
    "isolation": (
        v.choice("shared", "process", "fork"),
        "One interpreter for a run, one for each test, or a fork for each.",
    ),
    "start_early": (v.FLAG, "Let the next interpreters import while tests run. Default: true."),
    "test_files": (v.WORDS, "Globs for the paths that are tests, in place of the default ones."),
    "build": (v.TEXT, "Bash that builds the tree, run in its root."),
    "build_timeout": (v.DURATION, 'Default: `"6h"`.'),
    "build_outputs": (v.WORDS, "Globs for all that the build leaves in the tree. Lets builds be cached."),
    "overlay": (v.TEXT, "In place of a build: lay the Python changes on a private copy of this installed package."),
    "teardown": (v.TEXT, "Bash that runs after the run, however it ends."),
    "artifacts": (v.WORDS, "Globs for files to fetch from the tree after a failure."),
    "fault_texts": (v.WORDS, "Error texts that mean a device fault, beyond those built in."),
    "health": (v.TEXT, "Bash that exits 0 while the device works. Default: the vendor's tool."),
    "record": (v.TABLE, "Commands, by name, whose outputs the summary shows."),
}
HOST: Keys = {
    "ssh": (v.NAME, 'The SSH destination, or `"local"`. Default: the host\'s name.'),
    "ssh_config": (v.WORD, "An SSH config file in place of the user's own."),
    "transport": (v.choice("auto", "paramiko", "openssh"), "`auto` takes OpenSSH where paramiko cannot log in."),
    "reconnect_timeout": (v.DURATION, 'How long to keep trying a link that was lost. Default: `"15m"`.'),
    "workdir": (v.WORD, "Holds trees, builds and jobs. Default: `~/.cache/patch-console`."),
    "checkout": (v.WORD, "Work in this existing, built checkout, and restore it afterwards."),
    "devices": (v.LABELS, "The GPUs that may be used, by index, `index:slice` or UUID. Default: one free GPU."),
    "slots": (v.number(1, 1024), "On a host with no GPU, how many tests may run at once."),
    "lock_dir": (v.WORD, "Holds the leases of all the host's users. Default: `/tmp/patch-console-locks`."),
    "keep": (v.SIZE, 'The cap on trees and cached builds. Default: `"50GB"`.'),
    "reproduce_only": (v.FLAG, "Run only the before side here, as on a nightly wheel."),
    "wrap": (v.TEXT, "A command inside which everything runs, such as `docker exec -i rocm`."),
    "slurm": (v.ARGUMENTS, "Submit with `sbatch` and these options."),
    "shards": (v.number(1, 256), "With `slurm`, split the work over this many jobs."),
}
PATCH: Keys = {
    "name": (v.WORD, "Default: the branch, or the file's stem."),
    "branch": (v.NAME, "A branch. Only its own changes count."),
    "file": (v.WORD, "A diff, a `format-patch` series, or a folder of them."),
    "commits": (v.NAME, "A range such as `abc123..def456`, or one commit."),
    "pr": (v.number(1, 10**9), "`refs/pull/N/head` of the repository's origin."),
    "uncommitted": (v.FLAG, "Edits, and untracked files that git does not ignore."),
    "stack": (v.FLAG, "With `commits`: one patch for each commit, named `NAME.1`, `NAME.2` and so on."),
    "on": (v.WORD, "Lay it on that patch, and judge it against that patch."),
}
_SHARED: Keys = {
    "env": (v.VARIABLES, "Added to the host's."),
    "timeout": (v.DURATION, "In place of the host's."),
    "hosts": (v.NAMES, "Run it only on these hosts."),
}
_PYTEST: Keys = {
    "args": (v.ARGUMENTS, "Added to the host's."),
    "isolation": (RUN["isolation"][0], "In place of the host's."),
}
ITEM: Keys = {
    "name": (v.WORD, "Default: its first test."),
    "issue": (v.LABEL, "The sub-item's own issue."),
    "tests": (v.WORDS, "The tests, in any of the spellings above."),
    "command": (v.WORD, "In place of `tests`: a script, judged as one test by its exit code."),
    "patches": (v.WORDS, "Each must fix it; `[]` for none. Default: all are tried, and one must."),
    "expect": (v.WORD, "The reported error, as plain text."),
    "expect_regex": (v.REGEX, "The same, as a regular expression."),
    "runs": (v.number(1, MOST_RUNS), "For each side. Default: 3."),
    "max_runs": (v.number(1, 10 * MOST_RUNS), "When results are mixed. Default: 10 times `runs`."),
    "trigger": (v.WORD, "A patch file that makes a rare failure certain. Needs `expect`."),
    "expect_after": (v.WORD, "The error that the trigger alone causes once the bug is gone."),
    "fix_in_test": (v.FLAG, "The bug is in the test itself."),
    "reported_at": (v.NAME, "A revision at which the bug was seen."),
    "bisect": (v.FLAG, "Find the commit that fixed it. Default: true if there is no build."),
    "fixed_by": (v.NAME, "In place of those two: a commit, tried against its parent."),
    "gpus": (v.number(1, 1024), "How many devices its tests need."),
    "notes": (v.TEXT, "Markdown, shown as the author's words."),
    **_SHARED,
    **_PYTEST,
}
SWEEP: Keys = {
    "name": (v.WORD, "Default: its tests and arguments."),
    "tests": (v.WORDS, "Default: what pytest collects by itself."),
    "patches": (v.WORDS, "Default: all."),
    "unstable": (v.WORDS, "Globs on test ids that are reported, and never held against a patch."),
    "flaky_rules": (v.WORD, "The same by error text: a file in the format of PyTorch's `flaky-rules.json`."),
    **_SHARED,
    **_PYTEST,
}
CHECK: Keys = {
    "name": (v.WORD, "Default: its command."),
    "command": (v.WORD, "Bash, run in the tree's root. Exit 0 passes."),
    "patches": (v.WORDS, "Default: all."),
    **_SHARED,
}
LISTS = {"patch": PATCH, "item": ITEM, "sweep": SWEEP, "check": CHECK}


def json_schema() -> dict[str, Any]:
    def table(keys: Keys, **more: Any) -> dict[str, Any]:
        properties = {name: {**kind.schema, "description": about} for name, (kind, about) in keys.items()}
        return {"type": "object", "additionalProperties": False, "properties": properties | more}

    sections = {name: {"type": "array", "items": table(keys)} for name, keys in LISTS.items()}
    hosts = {"type": "object", "additionalProperties": table(HOST | RUN)}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "patch-console recipe",
        **table(TOP, run=table(RUN), host=hosts, **sections),
    }
