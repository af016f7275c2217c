"""Which results from a shared process stand for an item's own."""

import pytest

from console.model.events import Result
from console.model.vocabulary import Status
from console.worker.runners.pytest.sharing.sighting import (
    Sighting,
    Way,
    hold_in_any_order,
    stand_for_alone,
)


def seen(way, status="passed", message="", **fields):
    return Sighting(Result(1, "t.py::test", Status(status), message=message), Way(way), **fields)


@pytest.mark.parametrize(
    ("sightings", "stand"),
    [
        ([seen("first")], True),
        ([seen("fork"), seen("later")], True),
        ([seen("fork"), seen("fork")], False),
        ([seen("later"), seen("later")], False),
        ([seen("fork"), seen("later", is_suspect=True)], False),
        ([seen("fork"), seen("later", device_error="assert")], False),
        ([seen("fork"), seen("later", "failed")], False),
        ([seen("fork", "failed", "KeyError: 1"), seen("later", "failed", "KeyError: 2")], True),
        ([seen("fork", "failed", "KeyError: 1"), seen("later", "failed", "OSError: 1")], False),
    ],
)
def test_what_stands_for_a_run_alone(sightings, stand):
    assert stand_for_alone(sightings) is stand


@pytest.mark.parametrize(
    ("orders", "fields", "hold"),
    [
        (["a", "b"], {}, True),
        (["a"], {}, False),
        (["ab", "bc"], {}, False),
        (["a", "b"], {"status": "failed"}, False),
        (["a", "b"], {"follows_change": True}, False),
        (["a", "b"], {"is_suspect": True}, False),
    ],
)
def test_what_holds_in_any_order(orders, fields, hold):
    sightings = [seen("later", earlier=tuple(order), **fields) for order in orders]
    assert hold_in_any_order(sightings) is hold
