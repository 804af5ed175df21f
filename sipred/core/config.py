"""The base of all settings that users write in recipes and that checkpoints store."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from sipred.core.errors import SipredError

Names = Annotated[tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
"""One text or a list of them."""


class Config(BaseModel):
    """Immutable settings in which a misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Any) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise SipredError("; ".join(_describe(problem) for problem in error.errors())) from error


def _describe(problem: Any) -> str:
    key = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        return f"unknown key {key!r}: check its spelling"
    if problem["type"] == "missing":
        return f"the key {key!r} is missing"
    return f"{key or 'settings'} = {problem['input']!r:.80}: {problem['msg']}"


def differences(old: Any, new: Any, key: str = "") -> list[str]:
    """What changed between two nested dictionaries of settings, as ``key: old -> new``."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return [] if old == new else [f"{key}: {old!r:.60} -> {new!r:.60}"]
    names = dict.fromkeys([*old, *new])
    return [line for name in names for line in differences(old.get(name), new.get(name), f"{key}.{name}".lstrip("."))]
