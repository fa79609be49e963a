"""Keeps mitmproxy from importing the addons that a tap does not use. This patch exists only for speed."""

import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec

import mitmproxy

_PACKAGE = "mitmproxy.addons"


def defer_default_addons() -> None:
    """Puts off the body of `mitmproxy.addons` until its one function is called.

    That body imports every addon, and with them flask and ldap3, which takes about a quarter of the tap's start.
    Each addon can still be imported by name, or read as an attribute of the package.
    """
    if _PACKAGE in sys.modules:
        return
    spec = find_spec(_PACKAGE)
    assert spec
    package = module_from_spec(spec)

    def default_addons() -> object:
        assert spec.loader
        spec.loader.exec_module(package)  # replaces this function
        return package.default_addons()

    vars(package).update(default_addons=default_addons, __getattr__=_import_addon)
    sys.modules[_PACKAGE] = vars(mitmproxy)["addons"] = package


def _import_addon(name: str) -> object:
    if not find_spec(f"{_PACKAGE}.{name}"):
        raise AttributeError(f"module {_PACKAGE!r} has no attribute {name!r}")
    return import_module(f"{_PACKAGE}.{name}")
