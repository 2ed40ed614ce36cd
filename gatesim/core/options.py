"""Options are validated once, where they enter, into frozen objects."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from gatesim.core import limits
from gatesim.core.errors import KeyPath, OptionError, prefix_error_path
from gatesim.core.messages import suggest_name


def _reject_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _convert_number_to_name(value: Any) -> Any:
    """Return a number's text. For a number from YAML, that is its spelling in the file."""
    return str(value) if isinstance(value, int | float) or hasattr(value, "dtype") else value


def _parse_amount(value: Any) -> float | str:
    is_relative = isinstance(value, str) and value.strip().endswith("%")
    try:
        number = float(value.strip()[:-1] if is_relative else _reject_boolean(value))
    except TypeError, ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError("should be a number, or a percentage of the champion's value such as 1%")
    return f"{number:g}%" if is_relative else number


def _reject_negative(value: float | str) -> float | str:
    if str(value).startswith("-"):
        raise ValueError("should be 0 or more")
    return value


def _wrap_in_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple | None) else [value]


Name = Annotated[str, BeforeValidator(_convert_number_to_name)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_wrap_in_list)]
# In the metric's unit or, as in "1%", relative to the champion's value.
Amount = Annotated[float | str, BeforeValidator(_parse_amount)]
Tolerance = Annotated[Amount, AfterValidator(_reject_negative)]
Number = Annotated[float, BeforeValidator(_reject_boolean)]
Integer = Annotated[int, BeforeValidator(_reject_boolean)]
Share = Annotated[Number, Field(ge=0, le=1)]
OpenShare = Annotated[Number, Field(gt=0, lt=1)]
Alpha = Annotated[Number, Field(ge=1e-12, le=0.5)]
Gain = Annotated[Number, Field(ge=-1, le=1)]
Rho = Annotated[Number, Field(ge=0, lt=1)]
RowCount = Annotated[Integer, Field(ge=1, le=limits.MAX_ROWS)]
Seed = Annotated[Integer, Field(ge=0, lt=2**63)]


class Options(BaseModel):
    """Frozen options that refuse unknown keys, NaN, and `true` for a number."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    def __init__(self, /, **values: Any) -> None:
        """Raise OptionError, so that Python calls and files get the same messages."""
        for key in values.keys() - type(self).model_fields.keys():
            hint = suggest_name(key, type(self).model_fields)
            raise OptionError(f"unknown key {key!r}. {hint}", (key,))
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise _convert_validation_error(error.errors()[0]) from None

    @classmethod
    def parse(cls, values: Any, key_path: KeyPath = ()) -> Self:
        """Validate `values`, whose key path in their file is `at`."""
        if not isinstance(values, Mapping):
            raise OptionError(f"expected 'key: value' pairs, but found {values!r}.", key_path)
        with prefix_error_path(key_path):
            return cls(**{str(key): value for key, value in values.items()})

    def to_dict(self) -> dict[str, Any]:
        """Return the options as JSON values that `parse` accepts."""
        return self.model_dump(mode="json", exclude_none=True, serialize_as_any=True)

    def get_explicit_values(self) -> dict[str, Any]:
        """Return the options that were set explicitly, without serializing their values."""
        return {
            name: value
            for name, value in self
            if value is not None and (name == "kind" or name in self.model_fields_set)
        }

    def require_builtin_class(self) -> Self:
        """Reject a user's subclass: engines, workers and files select a class by `kind` alone."""
        if not type(self).__module__.startswith("gatesim."):
            raise OptionError(
                f"{type(self).__name__} is a subclass of a gatesim class, and would run as its "
                "base class. For a custom rule, pass a function or a gatesim.FunctionRule."
            )
        return self


def parse_kind[Kind: Options](
    kinds: Mapping[str, type[Kind]], values: Any, key_path: KeyPath, noun: str
) -> Kind:
    """Validate `values` with the class that their `kind` names."""
    kind = values.get("kind") if isinstance(values, Mapping) else values
    if kind is None:
        raise OptionError(f"the {noun} needs a 'kind'. {suggest_name('', kinds)}", key_path)
    if not isinstance(kind, str) or kind not in kinds:
        raise OptionError(
            f"unknown {noun} {kind!r}. {suggest_name(kind, kinds)}", (*key_path, "kind")
        )
    return kinds[kind].parse(values, key_path)


def drop_none(**options: Any) -> dict[str, Any]:
    """Return the keyword arguments that are not None."""
    return {name: value for name, value in options.items() if value is not None}


def _convert_validation_error(details: Mapping[str, Any]) -> OptionError:
    key_path = details["loc"]
    cause = details.get("ctx", {}).get("error")
    if isinstance(cause, OptionError):
        return OptionError(cause.message, (*key_path, *cause.key_path))
    name = next((key for key in reversed(details["loc"]) if isinstance(key, str)), None)
    if details["type"] == "missing":
        return OptionError(f"{name!r} is missing: add it.", key_path)
    problem = str(cause) if cause else details["msg"].removeprefix("Input ")
    if name is None:
        return OptionError(problem, key_path)
    return OptionError(f"{name} is {details['input']!r:.80}, but {problem}.", key_path)
