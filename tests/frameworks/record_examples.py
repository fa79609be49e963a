"""Records the cassettes of the ADK and LangGraph examples anew. `make recordings` runs it."""

import tempfile

from frameworks.environment import EXAMPLES, Ports, install, record

for name, folder in EXAMPLES.items():
    with tempfile.TemporaryDirectory() as home:
        print(record(install(name), folder / "trip.jsonl", Ports(), "scripted-model-key", home), end="")
