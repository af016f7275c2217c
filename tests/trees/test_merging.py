"""The console's own three-way merge, against git's."""

import random
import subprocess

import pytest

from console.trees.merging import merge
from console.trees.patch_file import DoesNotApply
from console.trees.sources import open_repository
from tests.support.project import write


def change_at_random(project, dice, side):
    for name in "abc":
        path, action = (
            project.repo / name,
            dice.choice(["keep"] * 3 + ["edit"] * 4 + ["mode", "drop"]),
        )
        if action == "edit":
            lines = path.read_text().splitlines(keepends=True)
            lines[dice.randrange(len(lines))] = f"{side}\n"
            path.write_text("".join(lines))
        elif action == "mode":
            path.chmod(0o755)
        elif action == "drop":
            path.unlink()
    if dice.random() < 0.5:
        write(project.repo, {dice.choice(["new", "new/inner"]): dice.choice(["one", "two"])})
    return project.commit({})


def test_it_gives_what_git_gives(project):
    old = project.commit({name: "".join(f"{name}{n}\n" for n in range(12)) for name in "abc"})
    git, dice, outcomes = open_repository(project.repo), random.Random(0), set()
    for _ in range(30):
        tips = []
        for side in ("patch", "base"):
            project.git("checkout", "-qf", "--detach", old)
            tips.append(change_at_random(project, dice, side))
        try:
            project.git("merge", "-q", "--no-edit", "-X", "no-renames", tips[0])
        except subprocess.CalledProcessError:
            project.git("reset", "-q", "--hard")
            project.git("clean", "-qfd")
            with pytest.raises(DoesNotApply):
                merge(git, old, *tips, "fix")
            outcomes.add("conflict")
        else:
            assert merge(git, old, *tips, "fix") == project.git("rev-parse", "HEAD^{tree}")
            outcomes.add("merged")
    assert outcomes == {"conflict", "merged"}
