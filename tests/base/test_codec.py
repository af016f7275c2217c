from typing import Any, NamedTuple

import pytest

from console.base.codec import from_data, stored, to_data
from console.model.vocabulary import Side, Status


@stored("Inner", "", renamed="old_name")
class Inner(NamedTuple):
    renamed: Status


@stored("Outer", "by_side maybe count", other_keys_in="rest")
class Outer(NamedTuple):
    by_side: dict[Side, list[Inner]]
    maybe: Inner | None = None
    count: int = 0
    rest: dict[str, Any] = {}


def test_a_record_goes_by_its_stored_names_and_leaves_defaults_out():
    record = Outer({Side.BASE: [Inner(Status.FAILED)]}, Inner(Status.PASSED), rest={"more": [1]})
    data = {
        "by_side": {"base": [{"old_name": "failed"}]},
        "maybe": {"old_name": "passed"},
        "more": [1],
    }
    assert to_data(record) == data
    read = from_data(Outer, data)
    assert read == record
    assert read.maybe.renamed is Status.PASSED and next(iter(read.by_side)) is Side.BASE


def test_an_unknown_key_is_ignored_but_an_unknown_word_is_not():
    assert from_data(Inner, {"old_name": "passed", "later": 1}) == Inner(Status.PASSED)
    with pytest.raises(ValueError, match="pased"):
        from_data(Inner, {"old_name": "pased"})


def test_renaming_a_field_cannot_change_its_key_unnoticed():
    class Renamed(NamedTuple):
        new_name: int

    with pytest.raises(TypeError, match=r"\['new_name', 'old_name'\]"):
        stored("Renamed", "old_name")(Renamed)
