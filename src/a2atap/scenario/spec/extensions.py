"""Parses a step's `expect.extensions`, and has a call's result judged by each extension's MCP delegate."""

from dataclasses import dataclass
from typing import Any

from a2atap.client.a2a_client import CallResult
from a2atap.client.delegates.config import Delegates
from a2atap.client.delegates.verdicts import Verdict, judge
from a2atap.client.output_masker import OutputMasker
from a2atap.scenario.spec.references import filled, read_template
from a2atap.util import jsontext
from a2atap.util.errors import CheckFailed
from a2atap.util.userfiles.yamlfile import YamlFile
from a2atap.util.values import Json


@dataclass(frozen=True)
class ExtensionCheck:
    uri: str
    tool: str
    arguments: Json
    """A template, which may refer to the traffic."""
    verdict: Verdict

    async def failure(self, outcome: CallResult, delegates: Delegates, mask: OutputMasker) -> str | None:
        """Returns why the check fails, or None if the tool gives the expected verdict."""
        if self.uri not in delegates:
            return f"{self.uri} has no MCP delegate. Name one under mcp_delegates, or in --mcp-delegates FILE."
        try:
            if not isinstance(arguments := filled(self.arguments, outcome), dict):
                raise CheckFailed("args refers to something other than an object, so the tool was not called.")
        except CheckFailed as error:
            return f"{self.uri}: {error}"
        for event in outcome.events:  # teaches the mask the reply's secrets, which the tool may repeat
            mask.document(jsontext.dump(event.body))
        verdict, message = await judge(delegates[self.uri], self.tool, arguments, mask)
        return None if verdict is self.verdict else f"{self.uri}: expected the verdict {self.verdict}, but {message}"


def read_extension_checks(file: YamlFile, expect: Any) -> tuple[ExtensionCheck, ...]:
    checks, by_uri = [], file.mapping(expect, "extensions")
    for uri, given in by_uri.items():
        if not given:
            raise file.mistake(f"{uri} has no check, so it would check nothing.", by_uri, uri)
        places = [(given, index) for index in range(len(given))] if isinstance(given, list) else [(by_uri, uri)]
        checks += [_check(file, str(uri).strip(), file.mapping(holder, key, "a check")) for holder, key in places]
    return tuple(checks)


def _check(file: YamlFile, uri: str, entry: Any) -> ExtensionCheck:
    file.check_keys(entry, ("tool", "args", "verdict"))
    verdict = Verdict(file.choice(entry, "verdict", [*Verdict]) or Verdict.OK)
    arguments = read_template(file, file.mapping(entry, "args"))
    return ExtensionCheck(uri, file.text(entry, "tool", required=True), arguments, verdict)
