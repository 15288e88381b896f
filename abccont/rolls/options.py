"""Checking the numbers given to the commands that write rolls. Python callers get the same messages."""

from math import inf

from abccont.errors import ConfigError


def check_option(name: str, value: float | None, low: float, high: float = inf) -> None:
    """None stands for the default."""
    if value is not None and not low <= value <= high:
        allowed = f"at least {low}" if high == inf else f"from {low} to {high:,}"
        raise ConfigError(f"{name} is {value}; make it {allowed}")
