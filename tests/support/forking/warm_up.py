"""What the fork server does once, so that no fork has to: imports, and the first use of some libraries.

It must start no thread and read no setting, because each fork has an environment of its own.
"""

import importlib
import pkgutil
import ssl
from pathlib import Path

from _pytest.config import default_plugins

import a2atap
from a2atap.cassette.reader import read_cassette
from a2atap.cli.command_table import command_for
from a2atap.query.language.parser import parse_condition
from a2atap.query.sources import SOURCES
from a2atap.store.read.cassettes import as_cassette, as_recording

# Besides pytest and the SDK, these are modules that a2atap or a library imports only when it first needs them.
# To find more, compare `sys.modules` at the start and the end of a fork.
LIBRARIES = """
    a2a.client a2a.compat.v0_3.grpc_handler a2a.server.routes grpc execnet pdb pytest xdist.plugin
    anyio._backends._asyncio cryptography.hazmat.backends.openssl httpcore httpcore2 jsonschema jwt requests rfc8785
    _strptime encodings.idna encodings.latin_1 encodings.utf_8_sig http.server
    uvicorn.lifespan.off uvicorn.lifespan.on uvicorn.protocols.http.auto uvicorn.protocols.http.h11_impl
"""

for name in [*LIBRARIES.split(), *(f"_pytest.{plugin}" for plugin in default_plugins)]:
    importlib.import_module(name)
for module in pkgutil.walk_packages(a2atap.__path__, "a2atap."):
    if "__" not in module.name:
        importlib.import_module(module.name)

parse_condition("status == 200")  # builds the parser
with as_recording(read_cassette(Path(__file__).parents[3] / "recordings/trip.jsonl")) as recording:  # compiles the SQL
    as_cassette(recording)
    for source in SOURCES.values():
        list(map(dict, recording.rows(source)))
ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # loads OpenSSL's algorithms
for name in command_for("").commands:  # Typer builds each option's validator when it first parses the command
    for command in (command_for(name), command_for(name).commands[name]):
        command.make_context(name, [], resilient_parsing=True)
