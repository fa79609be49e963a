"""Rules for the wire artefacts that an extension's manifest declares. `lint.artefacts` checks them."""

from a2atap.lint.registry import EITHER, ERROR, NOTE, LintRule

BROKEN = LintRule(
    "extension/artefact",
    ERROR,
    EITHER,
    ("", ""),
    "An extension's object in metadata, or at one of its endpoints, does not meet the schema of its wire artefact. "
    "Only `lint` checks this, when it has the manifest. "
    "It is an error by the manifest, of which the spec says nothing.",
    "Correct what is sent, or the manifest.",
)
UNCHECKED = LintRule(
    "extension/artefact-unchecked",
    NOTE,
    EITHER,
    ("", ""),
    "A wire artefact was seen, but its schema can't be applied, or the recording does not have all of it.",
    "Run `a2atap manifest validate` on the manifest. What was redacted or cut short can't be judged.",
)
UNSEEN = LintRule(
    "extension/artefact-unseen",
    NOTE,
    EITHER,
    ("", ""),
    "A manifest declares a wire artefact that the run does not show, or no manifest that applies declares any.",
    "Record a run that sends it. A call to an endpoint needs --capture http, and the agent's card in the same run.",
)
