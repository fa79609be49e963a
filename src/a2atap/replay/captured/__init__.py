"""Replays model, MCP and other HTTP calls.

Matching
--------
A request is reduced to a `RequestContent`: its method, address, query and redacted body. `RequestMatcher` looks that up
in one step, and gives equal requests their recorded answers in order.

Which ids are paired
--------------------
A framework makes up new ids in each run and repeats them in prompts, tool arguments and messages, so they must not
cause a miss. But an order number looks just the same, and must. The cassette tells them apart. A recorded id is
*invented* if all of these hold, and otherwise it is *data*:

1. It looks random: a UUID, a run of hex or base62, or `call_…` and the like. A plain number never does.
2. The client sent it before any replayed server did. An id that a server issued comes back unchanged in a replay.
3. The first request that has it names it as the id of a tool call, message, context, session, run or the like. Or
   some A2A message has it as its `messageId` or `contextId`.

Data must be equal. Where a recorded request has an invented id, the live one may have an id that is new: not in the
cassette, and not yet paired. The two are then a pair for the rest of the run, in every kind of call and in any part of
a string. Neither matches any other id, and replies are sent with the live one. Only a repeat of the request that made
a pair, which `--strict` forbids, can give a recorded id a second live one. That is how a client can run twice against
one replay.

Reading order
-------------
1. `replayer.py`: the entry point, `CapturedReplayer.answer`.
2. `content.py` and `matcher.py`, then `misses.py`.
3. `invented_ids.py` applies the rule above, `id_pairs.py` keeps the pairs, and `messages.py` brings A2A into them.
4. `responses.py`: how a recorded reply becomes a live one.
"""
