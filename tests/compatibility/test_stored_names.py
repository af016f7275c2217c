"""The keys on disk are the release's, whatever the code calls them."""

import json
import typing
from pathlib import Path

from console.base.codec import STORED_NAMES, to_data
from console.model.events import Event
from console.model.job import Job
from console.run.store.batches import Batch
from console.run.store.jobs import Contact
from console.run.store.review import Review
from console.run.store.runs import Brief, Manifest
from tests.support.interface import like

RELEASED = json.loads((Path(__file__).parents[1] / "data/stored-names.json").read_text())
MIGRATED = {"Job": ["rules"]}


def records_in(annotation):
    if hasattr(annotation, "_fields"):
        yield annotation
        members = typing.get_type_hints(annotation).values()
    else:
        members = typing.get_args(annotation)
    for member in members:
        yield from records_in(member)


TOPS = (Event, Job, Manifest, Contact, Review, Brief, Batch)
RECORDS = {one for top in TOPS for one in records_in(top)}


def test_all_that_is_stored_has_fixed_names():
    assert STORED_NAMES.keys() >= RECORDS


def test_keys_and_defaults_are_the_releases():
    def absent_as_none(keys):
        """Both stand for a key that was left out."""
        return {key: None if default == "" else default for key, default in keys.items()}

    actual, released = {}, {}
    for record in RECORDS:
        names = STORED_NAMES[record]
        defaults = {
            key: to_data(record._field_defaults.get(f, "required")) for f, key in names.keys.items()
        }
        actual[names.record] = absent_as_none(defaults)
    actual["Host"] |= actual["Machine"] | actual["Environment"]  # stored side by side
    for name, keys in RELEASED.items():
        own = {key: default for key, default in keys.items() if key not in MIGRATED.get(name, [])}
        released[name] = absent_as_none(own)
    assert like(actual, released) == released
