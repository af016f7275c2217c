"""A patch that changes a pin is not tried unless its side gets what it asks for."""

from __future__ import annotations

from ..base.text import listed
from ..judge.answer import Answer
from ..judge.trial_evidence import TrialEvidence
from ..model.error_texts import lacks_package
from ..model.file_kinds import is_prose
from ..model.requirements import package_of
from ..model.vocabulary import Colour, Side


def why_not_tried(evidence: TrialEvidence, answer: Answer) -> str:
    """Empty if the answer can stand."""
    patch = evidence.patch
    found = evidence.job_evidence.packages.get(evidence.tree(Side.PATCHED))
    if not (patch and patch.pins.files and found) or answer.requests or answer.proves_a_claim:
        return ""
    unmet = found.unmet
    if all(path in patch.pins.files or is_prose(path) for path in patch.code_files):
        if answer.colour is Colour.UNDECIDED:
            return ""
        known = evidence.job_evidence.packages
        before = known.get(evidence.tree(Side.BASE)) or known.get("") or found
        if before.content == found.content and not (unmet or patch.pins.are_additions):
            return (
                f"It changes only {listed(patch.pins.files)}, and both sides had the same packages."
            )
    elif answer.colour is not Colour.RED:
        return ""
    elif not any(lacks_package(r.message) for r in evidence.results(Side.PATCHED).all_results()):
        unmet = [line for line in unmet if package_of(line) in found.versions]  # not a linter
    got = [f"`{line}` and got {found.versions.get(package_of(line), 'none')}" for line in unmet]
    return f"It asks for {listed(got, 5)}." if got else ""
