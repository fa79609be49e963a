"""The whole Typer app, for tools that list or invoke the commands. The command line itself builds only what it runs."""

from a2atap.cli.command_table import build_app

app = build_app()
