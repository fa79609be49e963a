"""Tests of the page in Chromium. They share a browser, whose event loop keeps `asyncio.run` off the main thread."""
