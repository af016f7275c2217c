"""The keys on disk are the release's, whatever the code calls them."""

import json
import typing
from pathlib import Path

from console.base.codec import STORED_NAMES
from console.model.events import Event
from console.model.job import Job
from console.run.store.jobs import Contact
from console.run.store.review import Review
from console.run.store.runs import Brief, Manifest
from tests.support.interface import like

RELEASED = json.loads((Path(__file__).parents[1] / "data/stored-names.json").read_text())
# These have no field of their own, and are kept with the record's other keys.
OTHER_KEYS = {"Unit": ["issue", "notes", "fix_in_test", "unstable"], "Host": ["slurm"]}


def records_in(annotation):
    if hasattr(annotation, "_fields"):
        yield annotation
        members = typing.get_type_hints(annotation).values()
    else:
        members = typing.get_args(annotation)
    for member in members:
        yield from records_in(member)


RECORDS = {one for top in (Event, Job, Manifest, Contact, Review, Brief) for one in records_in(top)}


def test_all_that_is_stored_has_fixed_names():
    assert STORED_NAMES.keys() >= RECORDS


def test_keys_and_defaults_are_the_releases():
    def absent_as_none(keys):
        """Both stand for a key that was left out."""
        return {key: None if default == "" else default for key, default in keys.items()}

    actual, released = {}, {}
    for record in RECORDS:
        names = STORED_NAMES[record]
        defaults = {key: record._field_defaults.get(f, "required") for f, key in names.keys.items()}
        actual[names.record] = absent_as_none(defaults)
        assert names.other_keys_in or names.record not in OTHER_KEYS
    for name, keys in RELEASED.items():
        own = {key: default for key, default in keys.items() if key not in OTHER_KEYS.get(name, [])}
        released[name] = absent_as_none(own)
    assert like(actual, released) == released
