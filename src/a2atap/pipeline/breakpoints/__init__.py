"""Breakpoints: holds a request or a reply's events, so that the user can edit them, let them go or inject a fault.

The middleware has two stages, and the policy is between them:

    hold_request -> classify -> record -> encode -> policy -> hold_reply -> rewrite -> ...

So an edited request is classified, recorded, judged and matched as if the client had sent it, and an edited reply is
judged as if the peer had. The user sees only redacted text, and `redaction/restoring.py` puts the secrets back.

Read `registry.py` (the breakpoints, and what they hold), `middleware.py`, and then `editing.py`.
"""
