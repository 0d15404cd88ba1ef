"""Converts parsed JSON to a declared type with msgspec, and translates msgspec's errors into plain messages.

A type may be a struct, a dataclass, or anything else that msgspec takes. Where a type has a `Meta(description=…)`,
messages use those words for what is wanted.
"""

import contextlib
import re
import reprlib
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import Annotated, Any, TypeVar, overload

import msgspec
from msgspec import Meta, inspect

from tokenglass.errors import InputError

T = TypeVar("T")
Key = str | int
_Tidier = Callable[[Any], Any]

_type_info = lru_cache(inspect.type_info)
# The types that can hold each kind of JSON value. They choose among the members of a union.
_OBJECTS = (inspect.StructType, inspect.DataclassType)
_HOLDERS: dict[type, tuple[type, ...]] = {
    dict: (*_OBJECTS, inspect.DictType),
    list: (inspect.CollectionType, inspect.TupleType),
    str: (inspect.StrType,),
    float: (inspect.FloatType, inspect.IntType, inspect.LiteralType),
}


class Fault(InputError):
    """A problem at one place in a document. `path` has the keys and indices that lead there.

    Whoever read the document adds its name to the message.
    """

    def __init__(self, problem: str, *path: Key) -> None:
        super().__init__(problem, *path)
        self.problem, self.path = problem, path

    @property
    def place(self) -> str:
        steps = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in self.path)
        return "".join(steps).removeprefix(".") or "it"

    def __str__(self) -> str:
        return f"{self.place} {self.problem}."


@overload
def convert(value: Any, kind: type[T], *path: Key) -> T: ...
@overload
def convert(value: Any, kind: Any, *path: Key) -> Any: ...
def convert(value: Any, kind: Any, *path: Key) -> Any:
    """`value` as a `kind`, or a `Fault` below `path`.

    It takes JSON as other programs save it again: 3.0 for 3, null for a field's default, and keys that are unknown.
    One call holds the GIL throughout, so convert a large document in parts.
    """
    try:
        return msgspec.convert(value, kind)
    except (msgspec.ValidationError, UnicodeEncodeError):
        pass  # Tidying is slow, and the files that we write need none.
    try:
        return msgspec.convert(_tidier_for(kind)(value), kind)
    except msgspec.ValidationError as error:
        raise _translate(error, value, _type_info(kind), path) from None


def check(value: Any, kind: Any, name: str) -> None:
    """Raise `InputError` unless an argument is of its kind as it stands. Here 3.0 is not a whole number."""
    try:
        msgspec.convert(value, kind)
    except (msgspec.ValidationError, UnicodeEncodeError):
        raise InputError(str(mismatch(value, describe(kind), name))) from None


@lru_cache
def whole(low: int, high: int) -> Any:
    """The type of the whole numbers from `low` to `high`, for limits that are known only at run time."""
    return Annotated[int, Meta(ge=low, le=high)]


def describe(kind: Any) -> str:
    """A type in the words of a message, such as "a whole number from 1 to 9"."""
    return _wanted(_type_info(kind))


def mismatch(value: Any, wanted: str, *path: Key) -> Fault:
    return Fault(f"must be {wanted}, not {'null' if value is None else reprlib.repr(value)}", *path)


@contextlib.contextmanager
def inside(*path: Key) -> Iterator[None]:
    """Place the block's errors below `path`, including those of a type that checks itself."""
    try:
        yield
    except Fault as fault:
        raise Fault(fault.problem, *path, *fault.path) from None
    except InputError as error:
        raise Fault(f"is wrong: {str(error)[:200].removesuffix('.')}", *path) from error


def _holder(given: type, kind: inspect.Type) -> inspect.Type:
    """`kind` with no annotation or, of a union, the member that is meant for a value of the `given` type."""
    if isinstance(kind, inspect.Metadata):
        return _holder(given, kind.type)
    if isinstance(kind, inspect.UnionType):
        members = [_holder(given, member) for member in kind.types]
        return next((one for holder in _HOLDERS.get(given, ()) for one in members if isinstance(one, holder)), kind)
    return kind


@lru_cache
def _tidier_for(kind: Any) -> _Tidier:
    return _tidier(_type_info(kind))


def _tidier(kind: inspect.Type) -> _Tidier:
    """A function that copies a value of this type, and mends the harmless slips that msgspec would refuse.

    The type is examined once, here, since an export can hold millions of values.
    """
    steps = {given: step for given in _HOLDERS if (step := _tidy_step(given, _holder(given, kind)))}
    return lambda value: steps[type(value)](value) if type(value) in steps else value


def _tidy_step(given: type, kind: inspect.Type) -> _Tidier | None:
    if given is float and isinstance(kind, inspect.IntType | inspect.LiteralType):
        # A larger float has lost digits.
        return lambda number: int(number) if number.is_integer() and abs(number) < 2**53 else number
    if given is str and not isinstance(kind, inspect.StrType | inspect.AnyType):
        return lambda text: text.encode(errors="replace").decode()  # msgspec cannot report a misplaced lone surrogate.
    if given is list and isinstance(kind, inspect.CollectionType):
        item = _tidier(kind.item_type)
        return lambda items: list(map(item, items))
    if given is list and isinstance(kind, inspect.TupleType):
        parts = list(map(_tidier, kind.item_types))
        return lambda items: [tidy(one) for tidy, one in zip(parts, items, strict=False)] + items[len(parts) :]
    if given is dict and isinstance(kind, inspect.DictType):
        member = _tidier(kind.value_type)
        return lambda members: {key: member(one) for key, one in members.items()}
    if given is dict and isinstance(kind, _OBJECTS):
        # Built on first use, as a struct may hold its own kind.
        fields = cache(lambda: [(field.encode_name, _tidier(field.type), field.required) for field in kind.fields])
        return lambda members: {
            key: tidy(members[key])
            for key, tidy, required in fields()
            if key in members and (required or members[key] is not None)
        }
    return None


def _translate(error: msgspec.ValidationError, value: Any, kind: inspect.Type, path: tuple[Key, ...]) -> Fault:
    """msgspec's message gives the path. Following it through the value and the type gives what is there and wanted."""
    at = re.search(r"`\$([^`]*)`$", str(error))
    # msgspec writes [...] for any key of a dict, so the path ends at the dict.
    steps, in_dict, _ = (at[1] if at else "").partition("[...]")
    for name, index in re.findall(r"\.([^.\[]+)|\[(\d+)\]", steps):
        key, holder = name or int(index), _holder(type(value), kind)
        if isinstance(holder, _OBJECTS):
            kind = next(field.type for field in holder.fields if field.encode_name == key)
        elif isinstance(holder, inspect.CollectionType):
            kind = holder.item_type
        elif isinstance(holder, inspect.TupleType):
            kind = holder.item_types[int(index)]
        else:
            break
        value, path = value[key], (*path, key)
    if not in_dict and (missing := re.match("Object missing required field `([^`]*)`", str(error))):
        return Fault("is missing", *path, missing[1])
    return mismatch(value, _wanted(kind), *path)


def _wanted(kind: inspect.Type) -> str:
    match kind:
        case inspect.Metadata():
            return str((kind.extra_json_schema or {}).get("description") or _wanted(kind.type))
        case inspect.UnionType():
            return " or ".join(_wanted(member) for member in kind.types if not isinstance(member, inspect.NoneType))
        case inspect.LiteralType():
            return "one of " * (len(kind.values) > 1) + ", ".join(map(str, kind.values))
        case inspect.BoolType():
            return "true or false"
        case inspect.IntType():
            return "a whole number" + _limits(kind, ",")
        case inspect.FloatType():
            return "a number" + _limits(kind, "g")
        case inspect.StrType():
            return f"text of up to {kind.max_length:,} characters" if kind.max_length else "text"
        case inspect.CollectionType():
            return f"a list of up to {kind.max_length:,} items" if kind.max_length else "a list"
        case inspect.TupleType():
            return f"a list of {len(kind.item_types)} items"
        case inspect.DictType(value_type=inspect.AnyType()):
            return "a JSON object"
        case inspect.DictType():
            return f"a JSON object in which each value is {_wanted(kind.value_type)}"
    return "an object"


def _limits(kind: inspect.IntType | inspect.FloatType, style: str) -> str:
    limits = {"from": kind.ge, "above": kind.gt, "up to" if kind.ge is None else "to": kind.le, "below": kind.lt}
    return "".join(f" {word} {limit:{style}}" for word, limit in limits.items() if limit is not None)
