"""An extension's MCP server, on the official SDK over stdio."""

import json

from mcp.server.mcpserver import MCPServer

server = MCPServer("limits")


@server.tool()
def check_limit(ref: dict) -> str:
    return json.dumps({"ok": ref["limit"] <= 10, "limit": ref["limit"]})


server.run()
