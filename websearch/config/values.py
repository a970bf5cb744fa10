"""Checks for single values. Each returns the value's normal form, or raises ValueError saying what it must be."""

import ipaddress
import re
from dataclasses import dataclass

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_SCHEME = re.compile(r"^[a-z][a-z0-9+.-]*://")
_HOST_AND_PORT = re.compile(r"(?:\[(?P<address>[^\]]+)\]|(?P<name>[\w.*?-]+))(?::(?P<port>\d{1,5}|\*))?")
_ADDRESS_RANGE = re.compile(r"(?:[\d.]+|.*:.*:.*)/[\d.]+")
_PLAIN_NUMBER = re.compile(r"[+-]?\d+(?:\.\d+)?")


@dataclass(frozen=True)
class Between:
    lowest: float
    highest: float

    def __call__(self, value: float) -> float:
        if not self.lowest <= value <= self.highest:
            raise ValueError(f"must be between {self.lowest} and {self.highest}")
        return value


def boolean(value: object) -> bool:
    truth = _TRUTH.get(str(value).strip().lower())
    if truth is None:
        raise ValueError("must be true or false")
    return truth


def number(value: object) -> float:
    if isinstance(value, str) and _PLAIN_NUMBER.fullmatch(value.strip()):
        return float(value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError("must be a number without a unit or commas")
    return value


def whole_number(value: object) -> int:
    amount = number(value)
    if amount % 1 != 0:
        raise ValueError("must be a whole number")
    return int(amount)


def text(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float) or not str(value).strip():
        raise ValueError("must be text")
    return str(value).strip()


def network(entry: str) -> str:
    try:
        return str(ipaddress.ip_network(entry.strip("[]"), strict=False))
    except ValueError:
        raise ValueError("must be an address or a network such as 192.168.1.0/24") from None


def host_pattern(entry: str) -> str:
    """`glob` or `glob:port` in lower case. An IPv6 address has brackets only before a port."""
    authority = _SCHEME.sub("", entry.lower()).partition("/")[0]
    if authority.count(":") > 1 and "[" not in authority:
        authority = f"[{authority}]"
    try:
        if _ADDRESS_RANGE.fullmatch(entry) or not (match := _HOST_AND_PORT.fullmatch(authority)):
            raise ValueError(entry)
        port = 0 if match["port"] in (None, "*") else int(Between(1, 65535)(int(match["port"])))
        if match["address"]:
            address = ipaddress.IPv6Address(match["address"])
            return f"[{address}]:{port}" if port else str(address)
        name = re.sub(r"^\.(?=.)", "*.", match["name"]).removesuffix(".").encode("idna").decode()
        if not name:
            raise ValueError(entry)
    except ValueError:
        raise ValueError("must be a host such as api.example.com, *.example.com or localhost:8000") from None
    return f"{name}:{port}" if port else name


def host_or_network(entry: str) -> str:
    return network(entry) if _ADDRESS_RANGE.fullmatch(entry) else host_pattern(entry)


def domain(entry: str) -> str:
    """A domain with an optional path, kept as typed: the domain filter reads every such form."""
    try:
        if re.search(r"[\s*?]", host_pattern(entry).removeprefix("*.")):
            raise ValueError(entry)
    except ValueError:
        raise ValueError("must be a domain such as example.com or example.com/ads") from None
    return entry


def weight(value: float) -> float:
    if not 1 <= value <= 1_000_000:
        raise ValueError("must be between 1 and 1000000 (`enabled: false` turns a provider off)")
    return value
