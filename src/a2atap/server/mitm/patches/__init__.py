"""Every use of the private API of mitmproxy, h2, h11 and pyOpenSSL.

The modules here subclass or replace parts of those libraries. If a library renamed a method, our override of it would
never be called, and traffic would change without any error. So `compatibility` lists the names that we rely on, and
checks them before any patch is imported.

To move to another minor release of mitmproxy, raise the bound in pyproject.toml and run tests/server.
"""

from a2atap.server.mitm.patches.compatibility import check_private_api
from a2atap.server.mitm.patches.imports import defer_default_addons

defer_default_addons()
check_private_api()
