"""`clean` removes only what the console made and nobody is using."""

import json
import os
import subprocess

from tests.support import gpus
from tests.support.project import CONSOLE, FIX, called, write


def test_the_users_own_files_stay(project):
    mine = [
        "objects/meshes/cup.obj",
        "objects/scene-0123abcd/info/alternates",
        "bundles/v1.tar",
        "bundles/0123456789abcdef/run.json",
        "runs/20260101-0000-abcd/run.json",
    ]
    write(project.home, dict.fromkeys(mine, "{}"))
    project.with_bug().run(FIX + called())
    project.console("export", "last", "-o", "run.zip")
    project.console("export", "run.zip")
    assert project.console("clean", "--older-than", "0").returncode == 0
    left = [p for kind in ("objects", "bundles", "runs") for p in (project.home / kind).rglob("*")]
    assert {str(p.relative_to(project.home)) for p in left if p.is_file()} == set(mine)


def test_a_store_of_the_first_release_is_known_by_its_name(project):
    project.with_bug().console("plan", project.recipe())
    [store] = project.home.glob("objects/*")
    (store / "console.in-use").unlink()
    project.console("clean")
    assert not store.exists()


def test_a_damaged_run_stops_nothing(project):
    project.with_bug().run(FIX + called())
    project.run(FIX + called())
    next(project.home.glob("runs/*/parts/*/job.json")).write_text("")
    done = project.console("clean", "--older-than", "0", "--json")
    assert done.returncode == 0 and not list(project.home.glob("runs/*"))
    assert any("/trees/" in entry["path"] for entry in json.loads(done.stdout))


def test_a_run_that_is_starting_is_not_broken(project):
    """`clean` comes after each git command that writes, here and on the host."""
    real = subprocess.check_output(["which", "git"], text=True).strip()
    shim = f"""#!/bin/sh
        {real} "$@"; code=$?
        case " $* " in *" commit-tree "*|*" index-pack "*)
          env -u GIT_OBJECT_DIRECTORY CONSOLE_HOME={project.home} PATH={os.environ["PATH"]} \\
            {CONSOLE} clean --older-than 0 </dev/null >>{project.memo}/cleaned 2>&1
        esac
        exit $code"""
    gpus.install(project.root / "bin", "git", shim)
    project.env["PATH"] = f"{project.root}/bin:{project.env['PATH']}"
    project.save_host("box")
    assert project.with_bug().run(FIX + called()).verdict == ("FIXED", None)
    assert (project.memo / "cleaned").read_text().count("Freed 0.0 MB") >= 2


def test_a_name_that_only_a_recipe_describes_is_no_ssh_destination(project):
    project.with_bug().run(FIX + called())
    cleaned = project.console("clean", "--host", "box")
    assert (cleaned.returncode, cleaned.stderr) == (0, "") and "trees" in cleaned.stdout
