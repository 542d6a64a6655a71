"""What every input schema shares: lenient spelling of values, and errors that name the key and the fix."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from cubevec.errors import InputError, UnknownKeyError, suggestion
from cubevec.reading.limits import MAX_DIMENSION
from cubevec.reading.thousands import POINTED, Pointed, two_readings

_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([,_' \xa0\u202f]\d{3})+(\.\d*)?")


def canonical(word: object) -> str:
    """One spelling for `Tile M`, `tile-m` and `tile_m`."""
    return _one_spelling(str(word))


@lru_cache(maxsize=4096)
def _one_spelling(word: str) -> str:
    return re.sub(r"[\s-]+", "_", unicodedata.normalize("NFKC", word).strip().lower())


def number(value: Any) -> Any:
    """A number as people type it (`4,096`, `1e3`); anything else is left for the schema to refuse."""
    if isinstance(value, bool):
        raise ValueError(f"must be a number, not {str(value).lower()}")
    if not isinstance(value, str):
        return value
    text = value.strip()
    if POINTED.fullmatch(text):
        return Pointed(text)
    if _THOUSANDS.fullmatch(text):
        text = re.sub(r"[^\d.+-]", "", text)
    try:
        exact = Decimal(text)
    except InvalidOperation:
        return value
    if not exact.is_finite() or abs(exact.adjusted()) > 30:
        return value
    return int(exact) if exact == exact.to_integral_value() else float(exact)


def whole_number(value: Any) -> Any:
    """The same where a count is wanted, so that `8.000` may as well be 8000."""
    if isinstance(value := number(value), Pointed):
        raise two_readings(f"{value:.3f}")
    return value


def choice(value: Any) -> Any:
    """A word from a fixed list, in any letter case; `row-major` reads as `row`."""
    return canonical(value).removesuffix("_major") if isinstance(value, str) else value


FormatVersion = Annotated[Literal[1], BeforeValidator(number)]
Word = BeforeValidator(choice)
Size = Annotated[int, Field(gt=0, le=MAX_DIMENSION), BeforeValidator(whole_number)]
Count = Annotated[int, Field(ge=0, le=MAX_DIMENSION), BeforeValidator(whole_number)]
Positive = Annotated[float, Field(ge=1e-6, le=1e12, allow_inf_nan=False), BeforeValidator(number)]
NonNegative = Annotated[float, Field(ge=0, le=1e12, allow_inf_nan=False), BeforeValidator(number)]
Share = Annotated[float, Field(ge=1e-6, le=1), BeforeValidator(number)]


class _UnknownKeysError(ValueError):
    def __init__(self, keys: Iterable[str], known: Iterable[str]) -> None:
        names = list(known)
        super().__init__("; ".join(f"unknown key '{key}': {suggestion(key, names)}" for key in keys))


class Spec(BaseModel):
    """An immutable section of a user's file. Keys may be in any letter case; unknown ones are refused."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        known = cls.model_fields
        spelled = canonical_keys(data)
        if unknown := [key for key in spelled if key not in known]:
            raise _UnknownKeysError(unknown, known)
        return spelled


def canonical_keys(data: Mapping[Any, Any]) -> dict[str, Any]:
    """`data` with its keys spelled one way. Raises ValueError where two of them then meet."""
    spelled: dict[str, Any] = {}
    for key, value in data.items():
        name = canonical(key)
        if name in spelled:
            raise ValueError(f"duplicate key '{name}' (once spelled '{key}'); keep one of them")
        spelled[name] = value
    return spelled


ModelT = TypeVar("ModelT", bound=BaseModel)


def as_shape(value: Any) -> Any:
    """For a validator: a shape may be one number, or text such as `56x56`."""
    if isinstance(value, str) and "," in value:
        raise ValueError(f"write '{value:.40}' without commas, as in 56x56, or as a list such as [56, 56]")
    if isinstance(value, str):
        return re.split(r"\s*[xX\u00d7\s]\s*", value.strip())
    return value if isinstance(value, list | tuple) else (value,)


def parse(model: type[ModelT], data: Any, source: str) -> ModelT:
    """`data` as a `model`, or an InputError with a line for each fault, each starting with `source`."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        causes = [fault.get("ctx", {}).get("error") for fault in error.errors()]
        kind = UnknownKeyError if any(isinstance(one, _UnknownKeysError) for one in causes) else InputError
        holders = {fault["loc"][:-1] for fault in error.errors() if fault["loc"]}
        # A list whose entries were refused is also reported as too short.
        faults = (one for one in error.errors() if one["type"] != "too_short" or one["loc"] not in holders)
        raise kind("\n".join(_describe(fault, source) for fault in faults)) from None


def _describe(fault: ErrorDetails, source: str) -> str:
    key = ".".join(str(part) for part in fault["loc"])
    value = f"{fault['input']!r:.60}"
    match fault["type"]:
        case "missing":
            problem = "is missing; add it"
        case "value_error":
            problem = str(fault["ctx"]["error"])
        case "literal_error":
            known = re.findall(r"'([^']*)'", fault["ctx"]["expected"])
            problem = f"{value} is not known; {suggestion(fault['input'], known)}" if known else fault["msg"]
        case "int_from_float" | "int_parsing" | "int_type":
            problem = f"must be a whole number, not {value}"
        case "less_than_equal":
            problem = f"must be at most {fault['ctx']['le']:,}, not {value}"
        case "model_type" | "dict_type":
            problem = f"must be lines of 'key: value', not {value}"
        case _:
            problem = f"{fault['msg'].replace('Input should', 'must')}, not {value}"
    return ": ".join(part for part in (source, key, problem) if part)
