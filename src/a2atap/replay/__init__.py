"""Answers live calls from a cassette. This package opens no sockets: it returns responses for a server to send.

Why replay models tasks
-----------------------
An HTTP recorder looks up each request and returns the response that was stored for it. That is not enough for A2A. A
client makes up new ids in every run. The answer to `GetTask` depends on when it is asked, and a client may poll more
or less often than it did, or subscribe instead. And "yes" means something different in each conversation. So replay
matches the message that starts a task, and from then on answers from a model of that task.

The cassette index
------------------
`CassetteIndex` decodes the cassette once into `RecordedCall`s, and groups them into `RecordedTask`s. A task has a list
of `TaskUpdate`s: all that the recording learnt about it, whether from a reply, a stream, a poll or a push. The list is
divided into `Turn`s, each of which starts with a message or a cancel from the client:

    turn 0   SendMessage "Book a flight"   submitted -> working -> input-required
    turn 1   SendMessage "To Lisbon"       working -> (artifact) -> completed

Playback
--------
When a live message matches the one that started a recorded task, replay creates a `TaskPlayback`, which is a cursor in
that task's updates. Sending a frame or a push moves the cursor to its update. A poll moves it one step, or further if
enough time has passed. The cursor stays within the current turn until the client sends the message or cancel that
starts the next, so the task above waits in `input-required` however often it is polled. Polls, cancels, subscriptions
and listings get a recorded reply if one fits the cursor, and otherwise one that is built from the updates so far.

Matching
--------
Other calls are looked up in a `MatchIndex` by a key: the method, the agent's address and the normalised parameters.
Normalising removes what differs between runs (message ids, trace context, credentials, and what `--ignore` and `--mask`
select), and works on the decoded request, so the client may use another binding or version than it did. A cassette is
redacted, so live requests are redacted before they are compared. Among calls with the same key, the nearest by the
values that were left out is served, or else the next in recorded order. A call with no match is a `Miss`, which shows
the nearest recorded call and how to fix the difference. The two send methods share a key, and `send_conversion.py`
builds the reply of one from a recording of the other.

Conversations
-------------
Each live `contextId` is paired with a recorded one, and is then answered only from that conversation. If two recorded
conversations open with the same message, the first pairing is a guess, and `Pairing` switches it when a later message
shows which was meant. A message that is out of order is served with a warning, or is a miss under `--strict`.

Id mapping
----------
A recorded reply quotes the recorded client's ids. Each match pairs them with the live ones in an `IdMap`, which
`ResponseBuilder` applies to every frame. Ids that the peer chose stay as they were recorded, unless the same task is
played a second time, when it gets fresh ones.

Model, MCP and HTTP calls
-------------------------
Calls of a captured kind go to `Replayer.answer_captured`. `captured/` matches them by their whole content, and `mcp/`
adds MCP's sessions. Their ids flow to and from A2A, so a cassette that has such calls gets one `IdPairs` for the whole
run, to which every `IdMap` reports. The docstring of `captured/` has the rule for which ids are paired.

Reading order
-------------
1. `tasks/recorded_tasks.py` and `tasks/playback.py`: the model of a task, and the cursor in it.
2. `replayer.py`: the entry point, `Replayer.answer`.
3. `peer_replayer.py`: `PeerReplayer.answer` chooses between a task's playback and the match index.
4. `matching/normalize.py` and `matching/index.py`, then `matching/conversations.py` and `matching/pairing.py`.
5. `response.py` and `id_map.py`: how a recorded reply becomes a live one.

`pushes.py` replays push notifications, `conditional.py` handles 304 responses, and `diff.py` uses the same index to
compare two cassettes.
"""
