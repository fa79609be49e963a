"""Imports a HAR file as a run.

`reader` turns each entry into an exchange that is not redacted yet, and notes what the file left out of it. `routing`
gives it a kind and a peer, as the forward proxy would have. `importer` learns the secrets of the whole file, and only
then plays the exchanges into the recording, at their own times.
"""
