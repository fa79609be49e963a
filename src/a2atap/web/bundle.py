"""Joins ES modules into one script, and style sheets into one.

A page on file:// can't import either, and the live page would need a hundred requests to load them one by one.
This takes named static imports, and exports of functions, constants and classes. Anything else is an error.
"""

import re
from pathlib import Path

STATIC = Path(__file__).with_name("static")

_IMPORT = re.compile(r"^import \{([\w\s,$]+)\} from '(\.\.?/[\w./-]+)';$", re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:const|class|(?:async )?function\*?) ([\w$]+))", re.MULTILINE)
_JSDOC = re.compile(r"/\*\*.*?\*/", re.DOTALL)
_UNSUPPORTED = re.compile(r"^(?:import|export)\b.*|\bimport\s*(?:\(|\.meta).*|(?i:</script|<!--).*", re.MULTILINE)
_STYLE_IMPORT = re.compile(r"^@import '([\w./-]+)';$", re.MULTILINE)


def join_modules(entry: Path) -> str:
    """Returns a script in which each module runs once, in a scope of its own, after those that it imports."""
    names: dict[Path, str] = {}
    pieces = []

    def add(path: Path, importers: tuple[Path, ...]) -> str:
        def as_constants(match: re.Match[str]) -> str:
            imported = add((path.parent / match[2]).resolve(), (*importers, path))
            return f"const {{{re.sub(r'\s+as\s+', ': ', match[1])}}} = {imported};"

        if path in importers:
            raise ValueError(f"{path.name} is part of a cycle of imports.")
        if path not in names:
            source = _IMPORT.sub(as_constants, path.read_text("utf-8"))
            exported, body = _EXPORT.findall(source), _EXPORT.sub("", source)
            if found := _UNSUPPORTED.search(_JSDOC.sub("", body)):
                raise ValueError(f"{path.name} can't be joined into one script: {found[0]}")
            names[path] = f"$module{len(names)}"
            pieces.append(f"const {names[path]} = (() => {{\n{body}return {{ {', '.join(exported)} }};\n}})();\n")
        return names[path]

    add(entry.resolve(), ())
    return "".join(pieces)


def join_styles(entry: Path) -> str:
    return _STYLE_IMPORT.sub(lambda match: join_styles(entry.parent / match[1]), entry.read_text("utf-8"))
