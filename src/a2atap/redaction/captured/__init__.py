"""Redaction of model, MCP and plain HTTP calls.

These calls share the registry, the rules and the two passes with A2A. They differ in three ways. Their bodies come in
any format. A replay sends them with a dummy key and a new signature, and must get the same redacted request as the
recording did. And third-party clients parse their replies, so a schema, a cursor or an expiry time has to survive.

1. `names.py`: the names that OAuth and the cloud providers give their secrets, and what a dummy key looks like.
2. `credentials.py` and `scanner.py`: headers, URLs and forms; and free text.
3. `documents.py`: JSON. `bodies.py`: the other formats. `archives.py`: compressed files. `logprobs.py`: tokens.
4. `replies.py`: a reply's frames, with secrets that are split over a model's deltas or quoted in an error.
"""
