"""A plain asyncio HTTP/1 server, for where the tap answers by itself. It costs a fraction of mitmproxy per call."""
