"""The summary for programs. Keys are added over time, and never removed or renamed."""

import json

from console.judge.answer import Answer, Json
from console.model.events import Device
from console.model.job import Lane, Patch
from console.questions.item.hunks import HunkAnswer
from console.questions.reach.findings import FileReach, Reach
from console.questions.table import KINDS
from console.report.loaded_modules import loaded_modules
from console.report.next_steps import next_step
from console.report.packages import differences, versions_on_base
from console.report.platform import frameworks_of
from console.run.store.notes import notes_of
from console.run.store.review import Review, reviews_of
from console.run.store.runs import Brief
from console.run.store.state import RunState

FORMAT = 1


def render_json(state: RunState) -> str:
    return json.dumps(summary_json(state), indent=1) + "\n"


def summary_json(state: RunState) -> Json:
    manifest, judgement = state.manifest, state.judgement
    answers = {}
    for name, kind in KINDS.items():
        answers[kind.plural] = [_answer(state, answer) for answer in judgement.of_kind(name)]
    return {
        "format": FORMAT,
        "run": manifest.id,
        "title": manifest.title,
        "heading": manifest.heading,
        "issue": manifest.issue or None,
        "status": state.colour,
        "exit_code": state.exit_code,
        "recorded": _recorded(state.recorded),
        "base": manifest.base,
        "base_patches": manifest.base_patches,
        "patches": [_patch(patch) for patch in manifest.patches],
        "hosts": [_host(state, lane) for lane in state.lanes],
        "variants_left_out": manifest.variants_left_out,
        **answers,
        "hunks": [_hunk(hunk) for hunk in judgement.hunks],
        "reach": [_reach(reach, file) for reach in judgement.reach for file in reach.files],
        "unreached": judgement.unreached,
        "reviews": [_review(review) for review in reviews_of(state.run)],
        "notes": notes_of(state.run) or None,
        "notices": state.notices(),
        "command": manifest.command,
        "batch": manifest.batch or None,
    }


def _recorded(brief: Brief | None) -> Json | None:
    if brief is None:
        return None
    return {"status": brief.status, "exit_code": brief.exit_code, "outcomes": brief.outcomes}


def _lane(lane: Lane) -> Json:
    return {"host": lane.host, "variant": lane.variant or None}


def _answer(state: RunState, answer: Answer) -> Json:
    return {
        answer.question.kind: answer.question.name,
        "patch": answer.patch,
        **_lane(answer.lane),
        "reason": answer.reason,
        "detail": answer.detail or None,
        "next": next_step(state, answer) or None,
        **answer.to_json(),
    }


def _patch(patch: Patch) -> Json:
    return {
        "name": patch.name,
        "commit": patch.commit or None,
        "subject": patch.subject or None,
        "on": patch.on,
        "files": list(dict.fromkeys(file.path for file in patch.files)),
    }


def _hunk(hunk: HunkAnswer) -> Json:
    return {
        "patch": hunk.patch,
        **_lane(hunk.lane),
        "file": hunk.path,
        "hunk": hunk.header,
        "verdict": hunk.verdict,
        "tests": hunk.needed_by,
    }


def _reach(reach: Reach, file: FileReach) -> Json:
    return {
        "patch": reach.patch,
        **_lane(reach.lane),
        "file": file.path,
        "ran": file.ran,
        "missed": file.missed,
        "not_measured": file.unmeasured,
    }


def _review(review: Review) -> Json:
    return {
        "item": review.item,
        "number": review.number,
        "verdict": review.verdict,
        "notes": review.notes,
    }


def device_json(device: Device) -> Json:
    return {
        "index": int(device.number) if device.number.isdigit() else device.number,
        "vendor": device.vendor,
        "model": device.model,
        "driver": device.driver,
        "uuid": device.uuid,
    }


def _host(state: RunState, lane: Lane) -> Json:
    """A lane has a job for each shard."""
    descriptions = []
    builds = 0
    loaded = []
    artifacts = []
    for job in state.jobs_on(lane):
        if job.evidence.described:
            descriptions.append(job.evidence.described)
        builds += sum(not build.cached for build in job.evidence.builds)
        for side, module in loaded_modules(job.evidence):
            loaded.append(
                {"side": side, "module": module.name, "path": module.path, "sha256": module.sha256}
            )
        artifacts += [str(job.folder.path / path) for path in job.evidence.artifacts]
    first = descriptions[0] if descriptions else None
    devices = dict.fromkeys(device for described in descriptions for device in described.devices)
    return {
        "name": lane.host,
        "variant": lane.variant or None,
        "python": first and first.python,
        "pytest": first and (first.pytest or None),
        "devices": [device_json(device) for device in devices],
        "image": state.jobs_on(lane)[0].job.host.machine.image or None,
        "image_digest": first and (first.image or None),
        "frameworks": frameworks_of(state, lane),
        "packages": versions_on_base(state, lane),
        "package_changes": [
            {"side": side, "package": name, "base": old, "version": new}
            for side, changed in differences(state, lane).items()
            for name, (old, new) in changed.items()
        ],
        "record": first.record if first else {},
        "variables": first.variables if first else {},
        "builds": builds,
        "loaded": loaded,
        "artifacts": artifacts,
    }
