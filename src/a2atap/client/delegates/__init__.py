"""MCP delegates: an extension's own MCP server judges a card's payload or a scenario's step.

Each check starts the server anew, calls one tool and ends the server. Only `session` imports the MCP SDK, an extra.
"""
