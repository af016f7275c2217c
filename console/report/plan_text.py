"""A plan in words."""

from typing import Any

from console.evidence.texts import counted
from console.run.plan import Plan, count_builds


def describe_plan(plan: Plan) -> list[str]:
    manifest = plan.manifest
    lines = [manifest.title, f"base {manifest.base[:12]} {manifest.base_subject}"]
    lines += [f"  with {file} under every side" for file in manifest.base_patches]
    for patch in manifest.patches:
        state = f"{patch.problem}: {patch.detail}" if patch.problem else "applies"
        lines.append(f"patch {patch.name}: {patch.source}{f', on {patch.on}' if patch.on else ''}: {state}")
        lines += [f"  {'test' if f.is_test else 'code'} {f.path} +{f.added} -{f.removed}" for f in patch.files[:30]]
        lines += [f"  and {len(patch.files) - 30} more"] * (len(patch.files) > 30)
    for job in plan.jobs:
        shard = f", shard {job.shard + 1}" if job.host.shards > 1 else ""
        lines.append(f"host {job.host.name}{shard}: {counted(count_builds(plan, job), 'build')}")
        for trial in job.trials:
            unit = job.unit(trial.unit)
            sides = [side for side in ("base", "control", "patched", "original", "untriggered") if side in trial.sides]
            what = ", ".join(f"{side} (if needed)" if side == "original" else side for side in sides)
            what = f"{trial.problem}: {trial.detail}" if trial.problem else f"{what}; {counted(unit.runs, 'run')} each"
            lines.append(f"  {unit.kind} {unit.name}{f' with {trial.patch}' if trial.patch else ''}: {what}")
    return [plan.secrets.mask(line) for line in lines + [f"note: {notice}" for notice in manifest.notices]]


def plan_data(plan: Plan) -> Any:
    patches = [
        {
            "name": p.name,
            "commit": p.commit or None,
            "on": p.on,
            "reason": p.problem or None,
            "files": [f.path for f in p.files],
        }
        for p in plan.manifest.patches
    ]
    hosts = [
        {
            "name": job.host.name,
            "builds": count_builds(plan, job),
            "trials": [
                {"unit": t.unit, "patch": t.patch, "sides": t.sides, "reason": t.problem or None} for t in job.trials
            ],
        }
        for job in plan.jobs
    ]
    return plan.secrets.mask(
        {"title": plan.manifest.title, "base": plan.manifest.base, "patches": patches, "hosts": hosts}
    )
