"""A hosted fetch tool's `url_sources`, which says whose URLs the tool may open."""

from dataclasses import dataclass

from websearch.common import jsons
from websearch.common.jsons import Json


@dataclass(frozen=True)
class UrlSources:
    """A source that the option leaves out counts in full. A rule of an unknown type lets nothing count."""

    option: Json

    @property
    def user_input(self) -> bool:
        return self._counts("user_input", "")

    def client_tool(self, name: str) -> bool:
        return self._counts("client_tool_results", name)

    def server_tool(self, name: str) -> bool:
        return self._counts("server_tool_results", name)

    def _counts(self, source: str, name: str) -> bool:
        rule = jsons.obj(self.option.get(source)) or {"type": "all"}
        is_listed = any(tool.get("name") == name for tool in jsons.objects(rule.get("tools")))
        if rule.get("type") == "only":
            return is_listed
        if rule.get("type") == "except":
            return not is_listed
        return rule.get("type") == "all"
