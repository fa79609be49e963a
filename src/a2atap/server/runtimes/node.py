"""Makes Node load the script that has it obey the proxy variables."""

import json
import os
from pathlib import Path

_SCRIPT = Path(__file__).with_name("node_proxy.cjs")


def options() -> str:
    """Returns NODE_OPTIONS. The script comes first, since one that the user preloads may make calls too."""
    preload = f"--require {json.dumps(_SCRIPT.as_posix(), ensure_ascii=False)}"
    return f"{preload} {os.environ.get('NODE_OPTIONS', '').replace(preload, '').strip()}".strip()
