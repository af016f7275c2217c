"""The changed modules that a job's tests loaded, side by side."""

from typing import NamedTuple

from console.judge.job_evidence import JobEvidence
from console.model.events import Module


class LoadedModule(NamedTuple):
    side: str
    module: Module


def loaded_modules(evidence: JobEvidence) -> list[LoadedModule]:
    labels = {
        (launch.question, launch.tree): launch.side_label for launch in evidence.launches.values()
    }
    found = []
    for key, side in evidence.sides.items():
        label = labels[key.question, key.tree]
        found += [LoadedModule(label, module) for module in side.modules.values()]
    return list(dict.fromkeys(found))
