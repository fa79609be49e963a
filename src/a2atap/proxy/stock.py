"""The addon for stock mitmdump and mitmweb, at the path that users' scripts import it from."""

from a2atap.server.mitm.standalone_addon import A2ATap

__all__ = ["A2ATap"]
