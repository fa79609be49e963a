"""The options that give `card` and `lint` the manifests of extensions."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from a2atap.util.errors import BadInput

if TYPE_CHECKING:
    from a2atap.lint.manifest_files import ManifestFiles


@dataclass(frozen=True)
class ManifestFlags:
    manifest_dir: Annotated[
        Path | None,
        typer.Option(
            "--manifest-dir",
            "-m",
            metavar="DIR",
            help="Read each extension's manifest from DIR/<host>/<path>/manifest.json.",
        ),
    ] = None
    manifest_file: Annotated[
        list[Path] | None,
        typer.Option(
            "--manifest-file",
            "-f",
            metavar="FILE",
            help="Use this manifest for the extension that it names. Repeatable.",
        ),
    ] = None

    def read(self) -> "ManifestFiles | None":
        from a2atap.lint.manifest_files import ManifestFiles

        if self.manifest_dir and not self.manifest_dir.is_dir():
            raise BadInput(f"--manifest-dir {self.manifest_dir} is not a folder.")
        is_given = self.manifest_dir or self.manifest_file
        return ManifestFiles(self.manifest_dir, self.manifest_file or ()) if is_given else None
