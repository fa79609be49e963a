"""Where the page's scenarios come from: the package, the command line, or the page itself."""

import re
from dataclasses import dataclass
from pathlib import Path

from a2atap.policy.evaluation import Policy
from a2atap.policy.manifest import manifest_in, read_manifest
from a2atap.scenario.spec.pasted import pasted_file, read_pasted_scenario
from a2atap.scenario.spec.reader import Scenario, read_scenario
from a2atap.util.errors import BadInput
from a2atap.util.files import read_text

BUNDLED = {
    name: Path(__file__).parent.with_name("bundled") / f"{name}.yaml"
    for name in ("question", "outage", "expiry", "consent", "leak")
}


@dataclass(frozen=True)
class Pasted:
    scenario: str
    manifest: str = ""

    def read(self) -> tuple[Scenario, Policy | None]:
        """An error begins with the name of the field that it is in."""
        file = pasted_file("scenario", self.scenario)
        scenario = read_pasted_scenario(file)
        if self.manifest.strip():
            return scenario, Policy(manifest_in(pasted_file("manifest", self.manifest)))
        if scenario.enforces:
            raise file.mistake("there is no policy to enforce. Paste its manifest too.", file.root, "acs_enforce")
        return scenario, None


@dataclass(frozen=True)
class Trusted:
    """A file that is bundled or named on the command line. It may do all that it could under `a2atap run`."""

    path: Path

    def read(self) -> tuple[Scenario, Policy | None]:
        scenario = read_scenario(self.path)
        if not self.path.is_file():
            raise BadInput(f"{self.path} is not a regular file, so it can't be read again for each run.")
        if scenario.enforces and not scenario.acs:
            raise BadInput(f"{self.path} has acs_enforce, and no manifest. Name one with `acs`.")
        return scenario, Policy(read_manifest(scenario.acs)) if scenario.acs else None


type Source = Pasted | Trusted


def editable_copy(name: str) -> Pasted:
    """Returns a bundled scenario as it would be pasted, with its manifest in place of the line that names it."""
    path = BUNDLED[name]
    acs = read_scenario(path).acs
    return Pasted(re.sub(r"(?m)^acs: .*\n", "", read_text(path)), read_text(acs) if acs else "")
