"""The script for stock mitmproxy, at its released path in a clone. `a2atap addon` prints that of the installed one."""

from a2atap.proxy.stock import A2ATap

addons = [A2ATap()]
