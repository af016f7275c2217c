"""Masks the secrets in a record, and leaves what the console acts on as it is.

A password can be a plain word, such as `postgres`, that is also in a path or a test's name. Masked
there, it would lead to no file, and the judges could not match one record with another.
"""

from __future__ import annotations

from typing import Any, TypeVar, cast

from ..base.secrets import Secrets

T = TypeVar("T")

# By the record's name: the fields that hold paths, commits and names. Any other field is text.
# A question's name is masked once, as the recipe is read.
_KEPT = {
    "Host": "name cwd test_files artifacts",
    "Variant": "name python",
    "Machine": "ssh ssh_config transport workdir checkout lock_dir",
    "Environment": "python pythonpath build_outputs overlay",
    "Question": "kind name hosts patches scripts trigger reported_at fixed_by worked_at "
    "broken_at edited_functions foreign",
    "Tie": "path keywords",
    "Collected": "not_imported definitions cases",
    "Patch": "name source on base commit files deleted statement_ends changed_code "
    "changed_kernels moved_tests change bumped",
    "Trial": "question patch sides benchmark",
    "Standing": "run fingerprint headline",
    "EarlierRun": "run question tree software",
    "History": "commits filled",
    "Ablation": "patch path trees",
    "FixedItem": "question patch tree",
    "Job": "run project origin object_format own_tests submodules unshipped tags "
    "reuse experiments ticket behind",
    "HostDescribed": "executable workdir tree devices fingerprint software image",
    "TreeBuilt": "tree",
    "TreeFailed": "tree",
    "PackagesFound": "tree versions in_layers content",
    "ReleasesListed": "releases",
    "Pins": "files",
    "ProcessLaunched": "question tree",
    "Result": "failed_at failed_in_child raised_in",
    "Sample": "patch devices",
    "FilesOpened": "by_tests by_code references written caches",
    "ModulesLoaded": "modules",
    "ResultsDiscarded": "question",
    "QuestionBlocked": "question",
    "LinesRan": "unmeasured",
    "CachesSet": "apart shared inputs questions",
    "ArtifactKept": "path",
    "Loan": "head branch process_mark visited submodules users_files new_submodules "
    "submodule_settings",
    "Manifest": "id base source recipe_path anchor job_folders repeats questions numbering "
    "left_out batch rerun_of issue_site variants",
    "Options": "hosts patches base candidates python variants",
}
_KEPT_FIELDS = {record: frozenset(fields.split()) for record, fields in _KEPT.items()}
_TEST_FIELDS = {
    *("test", "tests", "successors", "edited_tests", "unstable"),
    *(
        "broken",
        "named",
        "without_file",
        "blocked",
        "not_run",
        "failed_earlier",
        "culprit",
        "victim",
        "fails_after",
    ),
}


def masked(record: T, secrets: Secrets) -> T:
    return cast(T, _masked(record, secrets, are_tests=False)) if secrets.by_mask else record


def masked_test(test: str, secrets: Secrets) -> str:
    """Its parameters may hold any secret. Its name may have been made from one that is no word."""
    start, bracket, parameters = test.partition("[")
    path, separator, name = start.partition("::")
    name = secrets.mask_exactly(name, which=lambda value: not value.replace("_", "").isalpha())
    return path + separator + name + bracket + secrets.mask_exactly(parameters)


def _masked(value: Any, secrets: Secrets, are_tests: bool) -> Any:
    if type(value) is str:  # not a member of an enum, which is never a user's text
        return masked_test(value, secrets) if are_tests else secrets.mask_exactly(value)
    if hasattr(value, "_fields"):
        kept = _KEPT_FIELDS.get(type(value).__name__, frozenset())
        return value._make(
            member if field in kept else _masked(member, secrets, field in _TEST_FIELDS)
            for field, member in zip(value._fields, value)
        )
    if isinstance(value, list):
        return [_masked(member, secrets, are_tests) for member in value]
    if isinstance(value, dict):
        return {
            key: _masked(member, secrets, are_tests or key in _TEST_FIELDS)
            for key, member in value.items()
        }
    return value
