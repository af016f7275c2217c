"""The summary for programs. Keys are added over time, and never removed or renamed."""

import json
from typing import Any

from console.evidence import chance
from console.evidence.checks import CheckResult
from console.evidence.events import Device
from console.evidence.items import ItemResult, TestRow
from console.evidence.sweeps import SweepResult
from console.evidence.tally import Tally
from console.report.markdown_context import loaded_modules
from console.run.review import reviews_of
from console.run.state import RunState

FORMAT = 1
Json = dict[str, Any]


def render_json(state: RunState) -> str:
    manifest, judged = state.manifest, state.judgement
    summary = {
        "format": FORMAT,
        "run": manifest.id,
        "title": manifest.title,
        "issue": manifest.issue or None,
        "status": state.status,
        "exit_code": state.exit_code,
        "base": manifest.base,
        "base_patches": manifest.base_patches,
        "patches": [
            {
                "name": p.name,
                "commit": p.commit or None,
                "on": p.on,
                "files": list(dict.fromkeys(f.path for f in p.files)),
            }
            for p in manifest.patches
        ],
        "hosts": [_host(state, name) for name in state.host_names],
        "items": [_item(item) for item in judged.items],
        "sweeps": [_sweep(sweep) for sweep in judged.sweeps],
        "checks": [_check(check) for check in judged.checks],
        "hunks": [
            {"patch": h.patch, "host": h.host, "file": h.path, "hunk": h.header, "verdict": h.verdict, "tests": h.tests}
            for h in judged.hunks
        ],
        "reviews": [review._asdict() for review in reviews_of(state.run)],
        "notes": manifest.notes or None,
        "notices": state.notices(),
        "command": manifest.command,
    }
    return json.dumps(summary, indent=1) + "\n"


def device_data(device: Device) -> Json:
    index = int(device.number) if device.number.isdigit() else device.number
    return {
        "index": index,
        "vendor": device.vendor,
        "model": device.model,
        "driver": device.driver,
        "uuid": device.uuid,
    }


def _host(state: RunState, name: str) -> Json:
    parts = state.parts_on(name)
    described = [part.ledger.described for part in parts if part.ledger.described]
    about = described[0] if described else None
    devices = dict.fromkeys(device for one in described for device in one.devices)
    return {
        "name": name,
        "python": about and about.python,
        "pytest": about and (about.pytest or None),
        "devices": [device_data(device) for device in devices],
        "record": about.record if about else {},
        "variables": about.variables if about else {},
        "builds": sum(not build.cached for part in parts for build in part.ledger.builds),
        "loaded": [
            {"side": side, "module": module.name, "path": module.path, "sha256": module.sha256}
            for part in parts
            for side, module in loaded_modules(part)
        ],
        "artifacts": [str(part.folder.path / path) for part in parts for path in part.ledger.artifacts],
    }


def _side(side: Tally | None) -> Json | None:
    if side is None:
        return None
    fields: Json = {"status": side.status, "runs": side.runs, "failures": side.failures, "message": side.message}
    if side.failed:
        fields["errors"] = [{"message": result.message, "count": count} for result, count in side.errors]
    elif side.passed:
        fields["highest_rate"] = round(chance.highest_rate(side.runs), 5)
    return fields


def _test(row: TestRow) -> Json:
    return {
        "id": row.id,
        "outcome": row.outcome,
        "reason": row.reason,
        "counts": row.counts,
        "before": _side(row.sides.before),
        "after": _side(row.sides.patched),
        "before_side": row.sides.before_side,
        "sides": {name: _side(side) for name, side in row.sides._asdict().items() if side},
        "p_value": row.p_value,
    }


def _item(item: ItemResult) -> Json:
    return {
        "item": item.unit.name,
        "patch": item.patch,
        "host": item.host,
        "reproduce": item.reproduce,
        "outcome": item.outcome,
        "reason": item.reason,
        "detail": item.detail or None,
        "counts": not item.excuse,
        "flags": item.flags,
        "fixed_by": item.finding.fixed_by,
        "fixed_by_one_of": [commit for commit, _ in item.finding.suspects],
        "wedged_by": list(dict.fromkeys(wedge.culprit for wedge in item.wedges)),
        "tests": [_test(row) for row in item.tests],
    }


def _sweep(sweep: SweepResult) -> Json:
    return {
        "sweep": sweep.unit.name,
        "patch": sweep.patch,
        "host": sweep.host,
        "reason": sweep.reason,
        "detail": sweep.detail or None,
        "before": sweep.before,
        "after": sweep.after,
        "changes": [
            {"id": c.id, "class": c.kind, "before": _side(c.before), "after": _side(c.after)} for c in sweep.changes
        ],
    }


def _check(check: CheckResult) -> Json:
    return {
        "check": check.unit.name,
        "patch": check.patch,
        "host": check.host,
        "reason": check.reason,
        "detail": check.detail or None,
        "before": check.before and check.before.status,
        "after": check.after and check.after.status,
    }
