"""Flags take the same values, under the same rules, as the keys of the YAML file."""

from typing import get_args

from nad_agent.config import values
from nad_agent.config.schema import Config
from nad_agent.config.syslog import Destination
from nad_agent.errors import UsageError


def parse_flag(key: str, given: str | list[str]) -> object:
    hint = Config.__annotations__[key]
    try:
        if given == "" and key != "filter":
            raise ValueError("the value is empty")
        if isinstance(given, str):
            return values.parse(given, hint)
        if key == "syslog":
            return tuple(map(Destination.from_url, given))
        return tuple(values.parse(text, get_args(hint)[0]) for text in given)
    except ValueError as error:
        flag = "interface" if key == "interfaces" else key.replace("_", "-")
        raise UsageError(f"--{flag}: {error}") from None
