"""Makes stock mitmproxy write an a2atap recording. a2atap must be installed in the same environment.

mitmdump -s "$(a2atap addon)" --mode reverse:http://localhost:9000@127.0.0.1:8700 --set a2atap_db=trip.db
"""

from a2atap.proxy.stock import A2ATap

addons = [A2ATap()]
