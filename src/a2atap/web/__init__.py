"""The web page: its server, and the scripts in `static` that draw it.

    browser -> access (who gets in) -> api (one module for each job) -> viewmodel, client, probe, scenario
                                                                     -> the tap, over its control channel

The server never shares a process with a tap, so drawing a page does not delay traffic. `a2atap web` runs it alone.
With `--web`, the tap starts it as a child process (`server/web_process.py` and `__main__.py` here).

Everything under `/api/` needs the token, and is private to the page. The page's own files hold no data, so they
need none.
"""
