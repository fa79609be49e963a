"""Replays MCP. An HTTP exchange can't be the unit here, since one call may be spread over several.

recorded.py   reads the exchanges as calls, each with all that the server said because of it
choice.py     picks one of several equal recorded calls, by what the session has done so far
sessions.py   the live sessions, and their GET streams
playback.py   sends a recorded call's messages with live ids, and waits for the client where the server did
replayer.py   decides what each live request needs
"""
