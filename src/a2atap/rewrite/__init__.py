"""Rewrite rules: faults and hostile behaviour injected into the replies that a client gets.

A rule pairs an action with a condition. For each call, `Rewriter.intercept` picks the first rule that fires and
returns an `Interception`, which builds the client's response from a function that fetches the real one. That function
may call the peer or read a cassette; this package opens no sockets.

There are three kinds of action:

- A short circuit answers without calling the peer: `error`, `http`, `drop` and `hang`.
- A response transform maps one reply's stream of parts to another, and remembers nothing afterwards: `delay`, `cut`,
  `corrupt` and the like.
- A task override changes what the client is told about one task: `state`, `text` and most `hostile` actions. It stays
  attached to the task, because a client that saw the task fail must not see it complete in a later poll, listing or
  push. Overrides stack, each working on the output of the one before. An override that injected a question
  (`input-required` or `auth-required`) is released when the client answers, and the peer's real result comes through.

Edits are written into the peer's own frames, so whatever a rule doesn't change stays as the peer sent it.

Read `rules.py` and `rewriter.py` first, then `actions/registry.py`, which maps each action's name to its code, and
`overrides/base.py`.
"""
