"""Calls the page's endpoints as its scripts do."""

from urllib.parse import parse_qs, urlsplit

import httpx


def api_client(link):
    parts = urlsplit(link)
    [token] = parse_qs(parts.query)["token"]
    return httpx.Client(
        base_url=f"http://{parts.netloc}/api/", headers={"Authorization": f"Bearer {token}"}, timeout=60
    )
