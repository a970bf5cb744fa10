"""A search server on the official MCP SDK, at its default settings, on the listening socket it inherits."""

import socket
import sys

import uvicorn

try:
    from mcp.server.mcpserver import MCPServer
except ImportError:
    from mcp.server.fastmcp import FastMCP as MCPServer

server = MCPServer("stand-in")


@server.tool()
def web_search(terms: list[str], count: int = 3) -> str:
    if terms == ["fail"]:
        raise RuntimeError("backend is down")
    return f"Title: Widget\nURL: https://example.org/widget\nText: {count} about\u2028{terms[0]}"


uvicorn.Server(uvicorn.Config(server.streamable_http_app())).run([socket.socket(fileno=int(sys.argv[1]))])
