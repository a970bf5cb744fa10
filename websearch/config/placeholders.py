"""opencode's placeholders: `{env:NAME}`, and the search's parameters in an entry's `args`."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

PARAMETERS = ("query", "numResults", "type", "livecrawl", "contextMaxCharacters", "sessionID")
FILTERS = ("recency", "since", "country", "countryLower", "domains")  # These are ours.

_PLACEHOLDER = re.compile(r"\{(env:[^{}]*|file:[^{}]*|[A-Za-z_][\w-]*)\}")


def names_in(template: Any) -> Iterator[str]:
    if isinstance(template, str):
        yield from _PLACEHOLDER.findall(template)
    elif isinstance(template, Mapping | list):
        for item in template.values() if isinstance(template, Mapping) else template:
            yield from names_in(item)


def variable(name: str, environment: Mapping[str, str]) -> str:
    """What `env:NAME` stands for. The text of its ValueError goes on from the name of a setting."""
    value = environment.get(name := name.removeprefix("env:").strip(), "").strip()
    if value:
        return value
    raise ValueError(f"needs the variable {name}, which is not set")


def with_variables(text: str, environment: Mapping[str, str]) -> str:
    """Any other braces stay. Raises as `variable` does."""
    return _PLACEHOLDER.sub(lambda at: variable(at[1], environment) if at[1].startswith("env:") else at[0], text)


def fill(template: Any, values: Mapping[str, Any]) -> Any:
    """Fills in one pass, so that a value which looks like a placeholder stays text."""
    if isinstance(template, str):
        whole = _PLACEHOLDER.fullmatch(template)
        if whole:
            return values.get(whole[1])
        return _PLACEHOLDER.sub(lambda match: "" if (value := values.get(match[1])) is None else str(value), template)
    if isinstance(template, list):
        return [fill(item, values) for item in template]
    if isinstance(template, Mapping):
        filled = {key: fill(item, values) for key, item in template.items()}
        return {key: item for key, item in filled.items() if item is not None or template[key] is None}
    return template
