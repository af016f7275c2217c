"""Turns records (NamedTuples) into JSON data and back, guided by their annotations.

A field at its default is left out. An unknown key is ignored, or kept aside in a record with
`other_keys_in`. So a new field needs no migration, but a stored field's default must never change.
"""

from __future__ import annotations

import enum
import functools
import typing
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")
Reader = Callable[[Any], Any]
_REQUIRED = object()


class StoredNames(NamedTuple):
    """What a record and its fields are called on disk."""

    record: str
    keys: dict[str, str]  # by field
    other_keys_in: str = ""  # a field that holds all further keys, which are stored beside these
    parts: list[str] = []  # fields that are records, whose keys are stored beside these too


STORED_NAMES: dict[type, StoredNames] = {}


def stored(
    record: str, same: str, other_keys_in: str = "", parts: str = "", **renamed: str
) -> Callable[[T], T]:
    """Fixes a record's names on disk, so that no change to the Python names can alter them.

    `same` lists the fields whose key is their own name. Any other is given as `field="key"`.
    """

    def register(record_type: Any) -> Any:
        keys = {name: name for name in same.split()} | renamed
        if unmatched := keys.keys() ^ (set(record_type._fields) - {other_keys_in, *parts.split()}):
            raise TypeError(
                f"The fields of {record_type.__name__} and its stored names differ in "
                f'{sorted(unmatched)}. List a new field. Give a renamed one as field="old key".'
            )
        STORED_NAMES[record_type] = StoredNames(record, keys, other_keys_in, parts.split())
        return record_type

    return register


@functools.cache
def _names_of(record_type: Any) -> StoredNames:
    """A record that only passes between processes of one version goes by its Python names."""
    own_names = StoredNames(record_type.__name__, {name: name for name in record_type._fields})
    return STORED_NAMES.get(record_type, own_names)


def to_data(value: Any) -> Any:
    if isinstance(value, (str, int, float)):
        return value
    if hasattr(value, "_fields"):
        return _record_to_data(value)
    if isinstance(value, dict):
        return {key: to_data(member) for key, member in value.items()}
    if isinstance(value, (list, tuple)):
        return [to_data(member) for member in value]
    return value


def _record_to_data(record: Any) -> dict[str, Any]:
    names = _names_of(record.__class__)
    data = {}
    for field, value in zip(record._fields, record):
        if field == names.other_keys_in or field in names.parts:
            data.update(to_data(value))
        elif value != record._field_defaults.get(field, _REQUIRED):
            data[names.keys[field]] = to_data(value)
    return data


def from_data(annotation: type[T], data: Any) -> T:
    """A record or enum of another shape raises TypeError, ValueError or AttributeError.

    Strings and numbers, and containers of them, are taken as they are.
    """
    read = _reader_for(annotation)  # type: ignore[arg-type]
    return typing.cast(T, read(data))


def _as_it_is(data: Any) -> Any:
    return data


@functools.cache
def _reader_for(annotation: Any) -> Reader:
    if hasattr(annotation, "_fields"):
        return _record_reader(annotation)
    if isinstance(annotation, enum.EnumMeta):
        return annotation
    container = typing.get_origin(annotation)
    arguments = typing.get_args(annotation)
    is_optional = type(None) in arguments
    if container not in (list, dict) and not is_optional:
        return _as_it_is
    readers = [_reader_for(argument) for argument in arguments]
    if all(read is _as_it_is for read in readers):  # such as a long list of test ids
        return _as_it_is
    if container is list:
        return lambda data: [readers[0](member) for member in data]
    if container is dict:
        return lambda data: {readers[0](key): readers[1](member) for key, member in data.items()}
    return lambda data: None if data is None else readers[0](data)


def _record_reader(record_type: Any) -> Reader:
    names = _names_of(record_type)
    annotations = typing.get_type_hints(record_type)
    fields = {key: (field, _reader_for(annotations[field])) for field, key in names.keys.items()}

    def read(data: dict[str, Any]) -> Any:
        values = {}
        others = {}
        for key, value in data.items():
            if key in fields:
                field, read_field = fields[key]
                values[field] = read_field(value)
            else:
                others[key] = value
        for part in names.parts:  # one with `other_keys_in` takes all that are left
            values[part] = from_data(annotations[part], others)
            for key in _names_of(annotations[part]).keys.values():
                others.pop(key, None)
        if names.other_keys_in:
            values[names.other_keys_in] = others
        return record_type(**values)

    return read
