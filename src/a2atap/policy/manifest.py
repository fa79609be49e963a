"""Reads an ACS manifest, in a2a-testbed's dialect or Microsoft's, and rejects features that a2atap can't honour."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from a2atap.lint.rules.policy import BEFORE_DISPATCH
from a2atap.policy.builtin import DECISIONS, OPERATORS, ROOTS, Builtin, BuiltinRule, Unevaluable, steps_of
from a2atap.policy.evidence import PLACEHOLDER, PROVIDERS, annotation_keys
from a2atap.policy.handoffs import READINGS, REPLY_KEYS, REQUEST_KEYS
from a2atap.policy.rego import Rego
from a2atap.policy.spellings import NAMES, Steps, current_name
from a2atap.protocol import operations as op
from a2atap.util.errors import BadInput
from a2atap.util.text import did_you_mean
from a2atap.util.userfiles.yamlfile import YamlFile
from a2atap.util.values import FieldPath, Object

VERSION = "0.3.1-beta"
AFTER_REPLY = ("post_tool_call", "output")
UNSEEN = ("agent_startup", "pre_model_call", "post_model_call", "agent_shutdown")
"""The intervention points that lie inside an agent, which a proxy can't see."""

_VERSION_KEY = "agent_control_specification_version"
_TOP_KEYS = (_VERSION_KEY, "metadata", "policies", "intervention_points", "tools")
_POINT_KEYS = ("policy", "policy_target", "policy_target_kind", "tool_name_from", "evidence")
_UNSUPPORTED = ("extends", "annotators", "annotations", "approval", "bundle_url")


@dataclass(frozen=True)
class Point:
    """An intervention point: a stage of a call, and the policy that is evaluated there."""

    name: str
    policy_name: str
    policy: Builtin | Rego
    target: str
    target_steps: Steps
    target_kind: str | None
    tool_name_from: Steps | None
    evidence: tuple[str, ...]
    """The ids of the providers that run before the policy."""

    @property
    def rules(self) -> tuple[BuiltinRule, ...]:
        return self.policy.rules if isinstance(self.policy, Builtin) else ()

    def rule_field(self, index: int, key: str) -> FieldPath:
        return "policies", self.policy_name, "rules", index, key


@dataclass
class Manifest:
    path: Path
    metadata: Object
    is_microsofts: bool
    """True for Microsoft's dialect, which denies a call with an unknown tool or a missing target."""
    points: dict[str, Point]
    tools: dict[str, Object]
    warnings: dict[str, FieldPath] = field(default_factory=dict)
    """Each warning, with the field that it is about."""

    @property
    def remarks(self) -> list[str]:
        return [*self.warnings]

    def require_a_seen_point(self) -> None:
        if all(name in UNSEEN for name in self.points):
            seen = ", ".join(BEFORE_DISPATCH + AFTER_REPLY)
            raise BadInput(f"{self.path} has no point that is seen on the wire: {seen}.")

    def misnamed_tools(self, peers: Collection[str]) -> Iterator[str]:
        """Yields a warning for each tool that is not a peer, but only if some peer has no entry.

        A manifest may serve several networks, so an extra entry alone is no sign of a typo.
        """
        if unlisted := [peer for peer in peers if peer not in self.tools]:
            for name in (each for each in self.tools if each not in peers):
                yield f"`tools` has {name}, which is no peer, and nothing for {', '.join(unlisted)}."

    def rules_on_caller(self) -> list[str]:
        rules = (rule for point in self.points.values() for rule in point.rules)
        return list(dict.fromkeys(rule.name for rule in rules if rule.snapshot_path == ("caller",)))


def read_manifest(path: Path) -> Manifest:
    return manifest_in(YamlFile(path))


def manifest_in(file: YamlFile) -> Manifest:
    root = _supported(file, file.mapping(None, None, "an ACS manifest"), _TOP_KEYS)
    declared = file.mapping(root, "intervention_points")
    if not declared:
        raise file.mistake(
            "the manifest has no intervention_points, so it would judge nothing.", root, "intervention_points"
        )
    file.check_keys(declared, (*BEFORE_DISPATCH, *AFTER_REPLY, *UNSEEN))
    dialects = {isinstance(file.mapping(declared, name).get("policy"), dict) for name in declared}
    if len(dialects) > 1:
        raise file.mistake("`policy: NAME` and `policy: {id: NAME}` are of two dialects. Keep to one.", declared)
    is_microsofts, policies, tools = dialects.pop(), file.mapping(root, "policies"), file.mapping(root, "tools")
    manifest = Manifest(
        file.path,
        file.as_json(file.mapping(root, "metadata")),
        is_microsofts,
        {name: _point(file, declared, name, policies) for name in declared},
        {str(name): _tool(file, tools, name, is_microsofts=is_microsofts) for name in tools},
    )
    if (version := root.get(_VERSION_KEY, VERSION)) != VERSION:
        manifest.warnings[f"it declares the version {version}, and is read as {VERSION}."] = (_VERSION_KEY,)
    if unseen := [name for name in declared if name in UNSEEN]:
        warning = f"{', '.join(unseen)} can't be seen on the wire, and will not be evaluated."
        manifest.warnings[warning] = ("intervention_points", unseen[0])
    for point in manifest.points.values():
        manifest.warnings.update((*_path_warnings(point, manifest.tools), *_name_warnings(point)))
        manifest.warnings.update(_evidence_warnings(file, declared[point.name], point))
    return manifest


def _path_warnings(point: Point, tools: dict[str, Object]) -> Iterator[tuple[str, FieldPath]]:
    """Yields a warning for each path that never exists at this point, since a rule on it would never deny."""
    if point.name in UNSEEN:
        return
    is_after = point.name in AFTER_REPLY
    call_keys = ("name", "method", "args")
    known: dict[Steps, Collection[str]] = {
        ("snapshot",): REPLY_KEYS if is_after else REQUEST_KEYS,
        ("snapshot", "tool_call"): (*call_keys, "result") if is_after else call_keys,
        ("policy_target",): ("kind", "path", "value"),
        ("tool",): {key for tool in tools.values() for key in tool},
        **{("annotations", name): keys for name, keys in annotation_keys(point.evidence).items()},
    }
    paths: dict[Steps, FieldPath] = {
        ("snapshot", *point.target_steps): ("intervention_points", point.name, "policy_target"),
        ("snapshot", *(point.tool_name_from or ())): ("intervention_points", point.name, "tool_name_from"),
    }
    for index, rule in enumerate(point.rules):
        paths.setdefault(_resolved(rule.steps, point.target_steps), point.rule_field(index, "field"))
    for path, written_at in paths.items():
        for depth in range(1, len(path)):
            if (keys := known.get(path[:depth])) and path[depth] not in keys:
                missing = ".".join(path[1 : depth + 1])
                yield f"at {point.name}, the {path[0]} has no {missing}. {did_you_mean(path[depth], keys)}", written_at


def _evidence_warnings(file: YamlFile, entry: Any, point: Point) -> Iterator[tuple[str, FieldPath]]:
    """Yields a warning for each rule on an annotation that no provider gives, and for the placeholder.

    Raises BadInput if there are both, since the rule then depends on a provider that does not exist. Nothing tells
    what a Rego policy depends on, so that may never have the placeholder.
    """
    given = annotation_keys(point.evidence)
    has_placeholder = PLACEHOLDER in map(str.strip, file.texts(entry, "evidence"))
    if has_placeholder and isinstance(point.policy, Rego):
        problem = f"there is no provider {PLACEHOLDER}, and the Rego policy at {point.name} may depend on it."
        raise file.mistake(problem, entry, "evidence")
    for index, rule in enumerate(point.rules):
        if rule.steps[0] == "annotations" and not given.keys() & (rule.steps[1:2] or given):
            problem = f"at {point.name}, the rule {rule.name} reads {rule.field}, which no provider there gives."
            if has_placeholder:
                raise file.mistake(f"there is no provider {PLACEHOLDER}, and {problem}", entry, "evidence")
            yield f"{problem} `evidence: [keyword_dlp]` gives annotations.dlp.", point.rule_field(index, "field")
    if has_placeholder:
        warning = f"at {point.name}, {PLACEHOLDER} checks nothing. It is only a placeholder in a2a-testbed's example."
        yield warning, ("intervention_points", point.name, "evidence")


def _name_warnings(point: Point) -> Iterator[tuple[str, FieldPath]]:
    """Yields a warning for each rule on a method, a state or a role that is misspelt or never occurs at this point."""
    if point.name in UNSEEN:
        return
    for index, rule in enumerate(point.rules):
        if (kind := rule.name_kind) is None:
            continue
        subject, names = f"at {point.name}, the rule {rule.name}", list(NAMES[kind])
        written_at = point.rule_field(index, "value")
        is_whole = rule.operator in ("equals", "not_equals") or isinstance(rule.value, list)
        unknown = [each for each in rule.texts if is_whole and current_name(kind, each) is None]
        for each in unknown:
            hint = did_you_mean(each, [*names, *NAMES[kind].values()])
            yield f"{subject} has {each}, which is no {kind}. {hint}", written_at
        if kind == "method":
            names = [*op.SENDS, *READINGS] if point.name in AFTER_REPLY else [*op.SENDS]
        with suppress(Unevaluable):  # such a rule denies every call, so it needs no warning
            if not (unknown or any(map(rule.holds_for, names))):
                yield f"{subject} can never match. The {kind} there is one of {', '.join(names)}.", written_at


def _resolved(field: Steps, target: Steps) -> Steps:
    """Rewrites a path under `policy_target.value` as a path in the snapshot. Other paths are unchanged."""
    return ("snapshot", *target, *field[2:]) if field[:2] == ("policy_target", "value") else field


def _supported(file: YamlFile, mapping: Any, keys: tuple[str, ...]) -> Any:
    """Returns the mapping, after rejecting unsupported and unknown keys."""
    for key in _UNSUPPORTED:
        if mapping.get(key):
            problem = f"a2atap does not support `{key}`, and the verdicts would be wrong without it."
            raise file.mistake(problem, mapping, key)
    file.check_keys(mapping, (*keys, *(key for key in _UNSUPPORTED if key in mapping)))
    return mapping


def _tool(file: YamlFile, tools: Any, name: Any, *, is_microsofts: bool) -> Object:
    entry = file.as_json(file.mapping(tools, name))
    tool = {"name": entry.get("id", str(name)), "clearance": None, "security_labels": [], **entry}
    return tool | {"name": str(name)} if is_microsofts else tool


def _point(file: YamlFile, declared: Any, name: str, policies: Any) -> Point:
    entry = _supported(file, declared[name] or {}, _POINT_KEYS)
    is_microsofts = isinstance(entry.get("policy"), dict)
    binding = _supported(file, entry["policy"], ("id", "query")) if is_microsofts else {}
    holder, key = (binding, "id") if is_microsofts else (entry, "policy")
    policy_name = file.choice(holder, key, [*map(str, policies)], required=True)
    target = file.text(entry, "policy_target", required=is_microsofts) or "$"
    target_steps = _steps(file, entry, "policy_target") or ()
    return Point(
        name,
        policy_name,
        _policy(file, file.mapping(policies, policy_name), binding, target_steps),
        target,
        target_steps,
        file.text(entry, "policy_target_kind") or (None if is_microsofts else "snapshot"),
        _steps(file, entry, "tool_name_from"),
        _evidence(file, entry),
    )


def _evidence(file: YamlFile, entry: Any) -> tuple[str, ...]:
    listed = file.sequence(entry, "evidence")
    names = [file.text(listed, index).strip() for index in range(len(listed))]
    for index, name in enumerate(names):
        if name not in (*PROVIDERS, PLACEHOLDER):
            raise file.mistake(f"there is no evidence provider {name}. {did_you_mean(name, PROVIDERS)}", listed, index)
    return tuple(name for name in PROVIDERS if name in names)


def _steps(file: YamlFile, holder: Any, key: str) -> Steps | None:
    with file.at(holder, key):
        return steps_of(path) if (path := file.text(holder, key)) else None


def _policy(file: YamlFile, entry: Any, binding: Any, target: Steps) -> Builtin | Rego:
    kind = file.text(entry, "type") or "builtin"
    if kind == "rego":
        _supported(file, entry, ("type", "description", "bundle", "query", "data", "data_paths"))
        given = [each for key in ("bundle", "data", "data_paths") for each in file.texts(entry, key)]
        query = file.text(binding, "query") or file.text(entry, "query", required=True)
        with file.at(entry, "bundle"):
            if not given:
                raise BadInput("a rego policy needs a bundle: a file or a folder.")
            return Rego(tuple(file.find(each) for each in given), query)
    if kind != "builtin":
        raise file.mistake(f"a2atap evaluates builtin and rego policies, and not {kind}.", entry, "type", in_value=True)
    _supported(file, entry, ("type", "description", "rules", "default_decision"))
    rules = file.sequence(entry, "rules")
    default = file.choice(entry, "default_decision", DECISIONS) or "allow"
    return Builtin(tuple(_rule(file, file.mapping(rules, index), target) for index in range(len(rules))), default)


def _rule(file: YamlFile, entry: Any, target: Steps) -> BuiltinRule:
    file.check_keys(entry, ("name", "field", "op", "value", "decision", "description"))
    written, operator = file.text(entry, "field", required=True), file.choice(entry, "op", OPERATORS, required=True)
    steps = _steps(file, entry, "field") or ()
    if not steps or steps[0] not in ROOTS:
        raise file.mistake(f"a field begins with one of {', '.join(ROOTS)}.", entry, "field", in_value=True)
    if "value" not in entry and operator not in ("exists", "absent"):
        raise file.mistake(f"{operator} needs a value.", entry, "op")
    resolved = _resolved(steps, target)
    return BuiltinRule(
        file.text(entry, "name", required=True),
        written,
        steps,
        resolved[1:] if resolved[0] == "snapshot" else (),
        operator,
        file.as_json(entry.get("value")),
        file.choice(entry, "decision", DECISIONS) or "deny",
        file.text(entry, "description"),
    )
