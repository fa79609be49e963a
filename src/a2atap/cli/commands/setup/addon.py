"""`a2atap addon`."""

from pathlib import Path

import a2atap


def addon() -> None:
    """Print the path of the script for stock mitmproxy.

    With it, mitmdump and mitmweb write an a2atap recording: mitmdump -s "$(a2atap addon)". They must be installed in
    the same environment as a2atap.
    """
    print(Path(a2atap.__file__).parent / "proxy" / "a2atap_addon.py")
