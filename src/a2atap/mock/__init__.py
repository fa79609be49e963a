"""A mock A2A agent, for `a2atap mock` and for the scripted agents of scenarios. It uses no sockets.

`MockAgent` takes a request in any binding and version. `validation` refuses a bad one, and the rest are served from a
`TaskStore`. What the agent does with a message is up to its `Behaviour`, which echoes, runs a command or follows
scripted replies.
"""
