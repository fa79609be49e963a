"""Keeps the released import path of the addon for stock mitmproxy."""
