"""Runs a scenario one step at a time, for the web page.

A scenario opens a tap, so it gets a process of its own: `process.py` starts and controls `__main__.py`. The first line
to the child is a `Launch`, and each later one is the number of the last step that it may run. It writes its whole
`Progress` as a line whenever that changes. It stops when its stdin closes, so it can't outlive the page's server.
"""
