"""Replays MCP. An HTTP exchange can't be the unit here, since one call may be spread over several.

Reading order
-------------
1. `replayer.py` decides what each live request needs.
2. `recorded.py` reads the exchanges as calls, each with all that the server said because of it.
3. `matching.py` finds the recorded calls that equal a live one, and `choice.py` picks one of them.
4. `playback.py` sends that call's messages with live ids, and waits for the client where the server did.
5. `sessions.py` has the live sessions and their GET streams.
"""
