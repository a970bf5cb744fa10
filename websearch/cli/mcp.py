"""`websearch mcp`: search and fetch as a stdio MCP server, for agents that need no proxy or cannot use one.

Only this command imports the MCP SDK, which is slow to load.
"""

import asyncio
import logging
import os
from contextlib import closing
from pathlib import Path
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from websearch import __version__
from websearch.cli.output import tell
from websearch.cli.search import searching
from websearch.common import limits
from websearch.common.jsons import Json
from websearch.common.redaction import Credentials, Redactor
from websearch.config import ResolvedConfig, load, resolve
from websearch.launcher.checks import shell_route
from websearch.reports.history import entries
from websearch.reports.record import TurnRecord
from websearch.store.tiered import TieredStore
from websearch.tools.model import Call, CallContext, Function, Kind
from websearch.tools.result import ToolResult
from websearch.tools.schemas import function
from websearch.tools.session_urls import SessionUrls
from websearch.tools.toolbox import Toolbox

_CLIENT = "MCP"  # As the history names it.


class McpTools:
    """The tools of one client's session, in MCP's terms."""

    def __init__(self, toolbox: Toolbox, store: TieredStore, redactor: Redactor) -> None:
        self._toolbox, self._store = toolbox, store
        kinds: tuple[Kind, ...] = ("search", "fetch") if toolbox.config.fetch.enabled else ("search",)
        self._functions = {each.name: each for each in map(function, kinds)}
        self._urls = SessionUrls()
        # No passage is left out as a repeat: the client may have dropped it, or be serving another conversation.
        self._context = CallContext(seen_urls=self._urls, hide=redactor.content)

    async def listed(self) -> list[types.Tool]:
        return [_as_tool(each) for each in self._functions.values()]

    async def call(self, name: str, arguments: Json | None) -> types.CallToolResult:
        if name not in self._functions:
            return _as_result([f"There is no tool {name}. Use {' or '.join(self._functions)}."], failed=True)
        calls = Call(self._functions[name].kind, arguments or {}).each()
        if len(calls) > limits.CALLS_PER_REPLY:
            return _as_result([f"A call may name at most {limits.CALLS_PER_REPLY} queries or URLs."], failed=True)
        tool_results = await asyncio.gather(*map(self._run, calls))
        for tool_result in tool_results:
            self._urls.add(tool_result)
        record = TurnRecord(tool_results, Credentials(), _CLIENT)
        self._store.archive(entry.to_store_entry() for entry in entries(record))
        failed = all(tool_result.result.error for tool_result in tool_results)
        return _as_result([tool_result.for_model() for tool_result in tool_results], failed)

    async def _run(self, call: Call) -> ToolResult:
        if call.kind == "fetch" and self._toolbox.config.fetch.urls == "seen":
            objection = self._urls.objection(call.target)
            if objection:
                return self._toolbox.refuse(call, objection, "url_not_in_prior_context")
        return await self._toolbox.run(call, self._context)


def serve_mcp(config_path: Path | None) -> int:
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    asyncio.run(_serve(resolve(load(config_path), os.environ)))
    return 0


async def _serve(config: ResolvedConfig) -> None:
    route = shell_route()
    redactor = Redactor([*config.secrets, *route.secrets])
    with closing(TieredStore()) as store:
        store.configure(config.store, redactor.content)
        store.use_database(config.store_address)
        store.tidy()
        try:
            async with searching(config, route, store) as (searcher, fetcher), stdio_server() as (incoming, outgoing):
                tell(searcher.describe())
                # Clients keep a server's log in files that `history --clear` cannot erase.
                toolbox = Toolbox(config, searcher, fetcher, logs_targets=False)
                server = _server(McpTools(toolbox, store, redactor))
                await server.run(incoming, outgoing, server.create_initialization_options())
        finally:
            store.settle()


def _server(tools: McpTools) -> Server[Any]:
    """Version 2 of the SDK takes handlers as arguments. Version 1, which mitmproxy 11 forces, has decorators."""
    if hasattr(Server, "call_tool"):
        server: Any = Server("websearch", version=__version__)
        server.list_tools()(tools.listed)
        server.call_tool(validate_input=False)(tools.call)  # The tools accept more spellings than their schemas.
        return server  # type: ignore[no-any-return]

    async def list_tools(_context: object, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=await tools.listed())

    async def call_tool(_context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        return await tools.call(params.name, params.arguments)

    return Server("websearch", version=__version__, on_list_tools=list_tools, on_call_tool=call_tool)


def _as_tool(offered: Function) -> types.Tool:
    # A URL can carry data to any host, so a fetch is not called read-only, which would spare it the client's prompt.
    hints = {"readOnlyHint": offered.kind == "search", "destructiveHint": False, "openWorldHint": True}
    fields = {"name": offered.name, "description": offered.description, "inputSchema": offered.schema}
    return types.Tool.model_validate(fields | {"annotations": hints})


def _as_result(texts: list[str], failed: bool) -> types.CallToolResult:
    content = [{"type": "text", "text": text} for text in texts]
    return types.CallToolResult.model_validate({"content": content, "isError": failed})
