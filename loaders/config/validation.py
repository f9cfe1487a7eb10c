"""Converts YAML mappings to typed configuration, with errors that name the key."""

import difflib
from collections.abc import Collection, Mapping
from typing import Any

import msgspec

from loaders.errors import UsageError
from loaders.formatting import quote_value


class Config(msgspec.Struct, frozen=True):
    """A mapping of a YAML file."""


def get_keys(config_type: type[Config]) -> tuple[str, ...]:
    return config_type.__struct_encode_fields__


def find_nearest_key(key: str, valid_keys: Collection[str]) -> str:
    return difflib.get_close_matches(key.lower(), valid_keys, n=1, cutoff=0)[0]


def find_misspelled_key(key: str, valid_keys: Collection[str]) -> str | None:
    """Return the valid key that is one edit from `key`, or two if it is a long key."""
    from rapidfuzz.distance import OSA

    for valid_key in valid_keys:
        if OSA.distance(key.lower(), valid_key) <= (2 if len(valid_key) > 6 else 1):
            return valid_key
    return None


def build_key_error(path: str, key: str, nearest_key: str) -> UsageError:
    return UsageError(f"{path} has the unknown key {key}. The nearest valid key is {nearest_key}.")


def parse_config[T: Config](
    mapping: Any, config_type: type[T], path: str, allow_other_keys: bool = False
) -> T:
    """Validate `mapping`, which errors call `path`.

    With `allow_other_keys`, as for a `meta` that other tools share, an unknown key is an error
    only if it is a misspelling of a valid key that is absent.
    """
    if not isinstance(mapping, Mapping):
        raise UsageError(f"{path} must be a mapping, not {quote_value(mapping)}.")
    valid_keys = get_keys(config_type)
    for key in (str(key) for key in mapping if key not in valid_keys):
        if not allow_other_keys:
            raise build_key_error(path, key, find_nearest_key(key, valid_keys))
        if nearest_key := find_misspelled_key(key, [k for k in valid_keys if k not in mapping]):
            raise build_key_error(path, key, nearest_key)

    values = {}
    for field in msgspec.structs.fields(config_type) if mapping else []:
        if field.encode_name in mapping:
            key_path = f"{path}.{field.encode_name}"
            values[field.name] = _convert_value(mapping[field.encode_name], field.type, key_path)
    try:
        return config_type(**values)
    except TypeError:
        missing = (f for f in msgspec.structs.fields(config_type) if f.name not in values)
        key = next(field.encode_name for field in missing if field.required)
        raise UsageError(f"{path} lacks the key {key}.") from None
    except ValueError as error:
        raise UsageError(f"{path}: {error}.") from None


def _convert_value(value: Any, value_type: Any, path: str) -> Any:
    try:
        return msgspec.convert(value, value_type, strict=False)
    except msgspec.ValidationError:
        expected = _describe_type(msgspec.inspect.type_info(value_type))
        raise UsageError(f"{path} cannot be {quote_value(value)}: use {expected}.") from None


def _describe_type(type_info: msgspec.inspect.Type) -> str:
    types = msgspec.inspect
    match type_info:
        case types.UnionType():
            members = (t for t in type_info.types if not isinstance(t, types.NoneType))
            return " or ".join(map(_describe_type, members))
        case types.LiteralType():
            return " or ".join(map(quote_value, type_info.values))
        case types.EnumType():
            return " or ".join(quote_value(member.value) for member in type_info.cls)
        case types.VarTupleType(item_type=types.VarTupleType()):
            return "a list of lists, such as [[a, b]]"
        case types.VarTupleType():
            return "a list, such as [a, b]"
        case types.IntType():
            bounds = {"from": type_info.ge, "to": type_info.le}.items()
            return "a whole number" + "".join(f" {k} {v}" for k, v in bounds if v is not None)
        case types.FloatType():
            return f"a number from {type_info.ge:g} to {type_info.le:g}"
        case types.BoolType():
            return "true or false"
        case types.DictType():
            return "a mapping"
    return "text"
