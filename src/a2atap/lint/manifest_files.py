"""Reads and checks the extension manifests that a user gives as files."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from a2atap.lint import manifests
from a2atap.model.checks import Check, Status
from a2atap.protocol.schema.validation import shown
from a2atap.util.userfiles.jsonfile import JsonFile, read_json
from a2atap.util.values import FieldPath, Object, object_at


def manifest_checks(file: JsonFile) -> Iterator[Check]:
    """Yields a failed check for each flaw of a manifest, and a skipped one for each reference that leads out of it."""

    def check(path: FieldPath, status: Status, message: str) -> Check:
        place = file.lines.at(path)
        return Check(str(file.path), status, message, file=str(file.path), line=place.line, column=place.column)

    for path, flaw in manifests.manifest_flaws(file.root):
        yield check(path, Status.FAILED, f"{flaw}.")
    for path, target in manifests.outside_references(file.root):
        message = f"{shown(target)} is never fetched, so a2atap can't apply this schema. Copy it into $defs."
        yield check(path, Status.SKIPPED, message)


def read_manifest(path: Path) -> JsonFile:
    """Raises BadInput at the manifest's first flaw."""
    file = JsonFile(path, "manifest")
    for place, flaw in manifests.manifest_flaws(file.root):
        raise file.error(place, f"{flaw}.")
    return file


class ManifestFiles:
    """Manifests by their extension's URI. A file that is given by name comes before one in the folder."""

    def __init__(self, folder: Path | None, paths: Iterable[Path]) -> None:
        self._folder = folder
        self._named: dict[str, JsonFile] = {}
        for file in map(read_manifest, paths):
            uri = file.root["extension"]["uri"].rstrip("/")
            if (other := self._named.setdefault(uri, file)).root != file.root:
                raise file.error(("extension", "uri"), f"{other.path} is a manifest of {shown(uri, 120)} too.")

    @property
    def named(self) -> dict[str, Path]:
        """The path of each file that was given by name, by its URI without a final slash."""
        return {uri: file.path for uri, file in self._named.items()}

    def find(self, uri: str) -> Object | str:
        """Returns an extension's manifest, or the reason why there is none. Raises BadInput if it is not JSON."""
        if file := self._named.get(uri.rstrip("/")):
            return file.root
        path = manifests.path_of(uri, self._folder) if self._folder else None
        if path and os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
            return object_at(read_json(path))
        return f"there is no {path}" if path else "no manifest was given for its URI"
