"""What a run does not store, and reads again when it needs it: its recipe, and its secrets."""

import contextlib
import os
from collections import Counter
from pathlib import Path

from console.base.codec import from_data, to_data
from console.base.secret_values import URL_LOGIN
from console.base.secrets import Secrets, masks_in
from console.errors import ConsoleError
from console.model.job import Job
from console.recipe.hosts import saved_hosts
from console.recipe.load import load_recipe, read_recipe
from console.recipe.model import Recipe
from console.recipe.project import project_around, project_of
from console.recipe.secrets import secrets_in
from console.run.store.runs import StoredRun


def recipe_of(run: StoredRun) -> Recipe:
    """The run's recipe as it is now."""
    manifest = run.manifest
    if manifest.repeats or run.is_bundle:
        raise ConsoleError(
            "This run came from a bundle. Give that bundle to `console rerun` again."
        )
    options = manifest.options
    # These were typed, so only the shell can have their secrets.
    typed = {key: getattr(options, key) for key in ("env", "args", "launcher", "packages")}
    options = options._replace(**with_values_for(typed, Secrets()).unmask(typed))
    if manifest.recipe_path:
        return load_recipe(Path(manifest.recipe_path), options)
    # A command made it up, so only the hosts' and the project's settings can have brought secrets.
    secrets = _of_saved_hosts(run)
    return read_recipe(secrets.unmask(manifest.recipe), Path(manifest.anchor), options)


def _of_saved_hosts(run: StoredRun) -> Secrets:
    manifest = run.manifest
    if manifest.repeats or run.is_bundle:  # a bundle's contents choose no folder
        project = project_around(Path.cwd())
    else:
        project = project_of(manifest.recipe, Path(manifest.anchor))
    names = manifest.options.hosts + [folder.job().host.name for folder in run.jobs()]
    return secrets_in([project.data, *to_data(saved_hosts(list(dict.fromkeys(names)), project))])


def known_secrets(run: StoredRun) -> Secrets:
    """Those that the recipe, or else the saved hosts, have now."""
    with contextlib.suppress(ConsoleError):
        return recipe_of(run).secrets
    with contextlib.suppress(ConsoleError):
        return _of_saved_hosts(run)
    return Secrets()


def secrets_of(run: StoredRun) -> Secrets:
    jobs = [folder.job() for folder in run.jobs()]
    return secrets_for(jobs, known_secrets(run)) if masks_in(jobs) else Secrets()


def secrets_for(jobs: list[Job], known: Secrets) -> Secrets:
    """Adds from the environment what the jobs need besides, since a mask must never be run."""
    commands = [
        (q.command, q.args, q.env, q.tests, q.launcher) for job in jobs for q in job.questions
    ]
    return with_values_for([commands, [job.host for job in jobs]], known)


def with_values_for(settings: object, known: Secrets) -> Secrets:
    variables: dict[str, str] = {}  # by mask
    uses: Counter[str] = Counter()
    for mask, name in sorted(masks_in(settings).items()):
        if mask not in known.by_mask:  # a variable may have had several values
            uses[name] += 1
            variables[mask] = name if uses[name] == 1 else f"{name}_{uses[name]}"
    if absent := [name for name in variables.values() if not os.environ.get(name)]:
        names = [f"{name}=USER:PASSWORD" if name.startswith(URL_LOGIN) else name for name in absent]
        raise ConsoleError(
            f"The values of secrets are not stored. Export {', '.join(names)}, and try again."
        )
    values = {
        mask: os.environ[name] + ("@" if name.startswith(URL_LOGIN) else "")
        for mask, name in variables.items()
    }
    return Secrets(known.by_mask | values)


def unmasked(job: Job, secrets: Secrets) -> Job:
    return from_data(Job, secrets.unmask(to_data(job)))
