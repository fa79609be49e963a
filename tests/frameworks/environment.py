"""The environments that the agents run in: a virtual one for each framework, and the variables."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from a2atap.demo.processes import await_port

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = {name: ROOT / "examples" / name for name in ("adk", "langgraph")}
AGENTS = EXAMPLES | {path.parent.name: path.parent for path in sorted(ROOT.glob("tests/frameworks/agents/*/agent.py"))}
QUESTION, ANSWER = "Plan a long weekend in Lisbon", "Casa do Rio, 3 nights"

# Telemetry, version checks, price lists and the look-up of cloud credentials are all off. Only pydantic-ai installs
# tiktoken, which downloads its tables, and it uses that for embeddings and realtime models alone.
_NO_OTHER_CALLS = {
    "OTEL_SDK_DISABLED": "true",
    "DO_NOT_TRACK": "1",
    "AGENT_FRAMEWORK_USER_AGENT_DISABLED": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_TRACKING": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "true",
    "NO_GCE_CHECK": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}
_KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")


class Ports(NamedTuple):
    """The defaults are the ports in the examples' cassettes."""

    model: int = 9000
    hotels: int = 9001
    weather: int = 9002


def install(name):
    """Bring a framework's virtual environment up to date, and return the command that runs its agent."""
    uv, venv = os.environ.get("UV", "uv"), ROOT / ".venvs" / name
    subprocess.run([uv, "venv", "--quiet", "--allow-existing", "--python", sys.executable, venv], check=True)
    requirements = AGENTS[name] / "requirements.txt"
    subprocess.run([uv, "pip", "install", "--quiet", "--exact", "--python", venv, "-r", requirements], check=True)
    return [os.path.relpath(path, ROOT) for path in (venv / "bin" / "python", AGENTS[name] / "agent.py")]


def variables(ports, key, home):
    """All that an agent gets. It inherits no real key, proxy or settings from whoever runs this."""
    model = f"http://127.0.0.1:{ports.model}"
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "HOTELS_URL": f"http://127.0.0.1:{ports.hotels}",
        "WEATHER_URL": f"http://127.0.0.1:{ports.weather}/mcp",
        "OPENAI_BASE_URL": f"{model}/v1",
        **dict.fromkeys(("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "AWS_ENDPOINT_URL"), model),
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": f"id-{key}",
        **dict.fromkeys(_KEYS, key),
        **_NO_OTHER_CALLS,
    }


@contextmanager
def servers(ports):
    with subprocess.Popen(
        [sys.executable, "-m", "frameworks.servers", *map(str, ports)], cwd=ROOT / "tests"
    ) as process:
        try:
            for name, port in ports._asdict().items():
                await_port(name, port, process)
            yield
        finally:
            process.kill()


def record(command, cassette, ports, key, home):
    """Record an agent and return its output. The servers run only meanwhile."""
    with servers(ports):
        flags = ["--capture", "all", "--cassette", os.path.relpath(cassette, ROOT)]
        done = a2atap("record", *flags, "--", *command, QUESTION, env=variables(ports, key, home))
    assert done.returncode == 0 and ANSWER in done.stdout, done.stdout + done.stderr
    return done.stdout


def a2atap(*words, env):
    """Run a command of a2atap, with its recording in the agent's home folder."""
    command = [sys.executable, "-m", "a2atap", *map(str, words)]
    env = env | {"A2ATAP_DB": f"{env['HOME']}/a2atap.db"}
    return subprocess.run(
        command, cwd=ROOT, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=180
    )
