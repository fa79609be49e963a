"""Replaces recorded ids in a reply with the live client's ids."""

from collections import ChainMap

from a2atap.model.fingerprints import MARK, is_distinctive
from a2atap.protocol import operations as op
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.routing.webhooks import ECHOING_METHODS, webhook_in
from a2atap.replay.captured.id_pairs import IdPairs
from a2atap.replay.matching.normalize import canonical
from a2atap.util.values import Json, get_in, list_at, members, string_at

MESSAGE, CONTEXT, TASK, WEBHOOK, ADDRESS = KINDS = ("message", "context", "task", "webhook", "address")

# A short id such as "1" could be anything, so it is replaced only where an id of its kind belongs.
_KINDS_BY_KEY = {
    "messageId": (MESSAGE,),
    "message_id": (MESSAGE,),
    "contextId": (CONTEXT,),
    "context_id": (CONTEXT,),
    "sessionId": (CONTEXT,),
    "taskId": (TASK,),
    "task_id": (TASK,),
    "referenceTaskIds": (TASK,),
    "id": (TASK, WEBHOOK),
    "url": (ADDRESS,),
}


class IdMap:
    """Maps recorded ids to live ones, for one task or one call."""

    def __init__(self, shared: dict[tuple[str, str], str] | None = None, run_ids: IdPairs | None = None) -> None:
        """`shared` holds the latest pairs from all calls to the peer, since a history may quote earlier tasks.

        `run_ids` holds the pairs that captured calls know too, if the cassette has any.
        """
        self._run_ids = run_ids
        self._own_ids: set[str] = set()
        self._shared = {} if shared is None else shared
        self._own: dict[tuple[str, str], str] = {}
        self._live = ChainMap(self._own, self._shared)
        self._inside_text: dict[str, str] = {}
        self._webhook_urls: dict[str | None, str] = {}
        """The live URL of each webhook, by its live id."""

    def pair(self, kind: str, recorded: str | None, live: str | None) -> None:
        if not (recorded and live):
            return
        if self._live.get((kind, recorded), recorded) != live:
            self._shared[kind, recorded] = live
        self._own[kind, recorded] = live
        if recorded != live and is_distinctive(recorded):
            self._inside_text[recorded] = live
        if self._run_ids and kind in (MESSAGE, CONTEXT, TASK):
            self._own_ids.add(recorded)
            self._run_ids.follow(recorded, live)

    def pair_requests(self, recorded: A2ARequest, live: A2ARequest) -> None:
        """Pairs each id and webhook secret in a recorded request with the one at the same place in the live one."""
        for kind, *path in _ID_PATHS.get(recorded.method, ()):
            self.pair(kind, string_at(recorded.params, *path), string_at(live.params, *path))
        if config := webhook_in(live):
            self._webhook_urls[string_at(config, "id")] = config["url"]
            for keys in _WEBHOOK_SECRETS:
                placeholder, secret = (string_at(webhook_in(each), *keys) for each in (recorded, live))
                if placeholder and secret:
                    self._own[keys[-1], placeholder] = secret
        references = (list_at(each.params, "message", "referenceTaskIds") for each in (recorded, live))
        for old, new in zip(*references, strict=False):
            self.pair(TASK, str(old), str(new))
        if self._run_ids:
            self._run_ids.pair_if_free(str(recorded.rpc_id), str(live.rpc_id))
            self._run_ids.pair_if_free(canonical(recorded.params), canonical(live.params))

    def live(self, kind: str, recorded: str | None) -> str | None:
        """Returns the live id for a recorded one, or the recorded id itself if it has no pair."""
        return self._live.get((kind, recorded or ""), recorded)

    def in_document(self, document: Json, recorded: A2ARequest, live: A2ARequest) -> Json:
        """Returns a whole reply, including its envelope, with live ids. A JSON-RPC id that was wrong stays wrong."""
        mapped = self.apply(document)
        if recorded.method in ECHOING_METHODS:
            self._restore_webhooks(document, mapped, live)
        if recorded.dialect.binding == "jsonrpc" and isinstance(document, dict) and "id" in document:
            mapped["id"] = live.rpc_id if get_in(document, "id") == recorded.rpc_id else document["id"]
        return mapped

    def _restore_webhooks(self, recorded: Json, mapped: Json, live: A2ARequest) -> None:
        """Puts the live client's own values in place of the redacted ones, in a reply that has push configs."""
        for (_, _, as_recorded), (holder, key, value) in zip(members(recorded), members(mapped), strict=True):
            if key in ("token", "credentials") and isinstance(value, str):
                holder[key] = self._own.get((str(key), value), value)
            elif key == "url" and isinstance(value, str) and MARK.search(as_recorded):
                # Two URLs may differ only in what is redacted, so they are told apart by their configs' ids.
                if created := webhook_in(live):
                    self._webhook_urls[string_at(holder, "id")] = created["url"]
                holder[key] = self._webhook_urls.get(string_at(holder, "id"), value)

    def apply(self, value: Json, key: str = "", *, in_metadata: bool = False) -> Json:
        """Returns a copy of `value` with live ids. `key` is the field that `value` was found in."""
        if isinstance(value, dict):
            in_metadata = in_metadata or key == "metadata"
            return {name: self.apply(member, name, in_metadata=in_metadata) for name, member in value.items()}
        if isinstance(value, list):
            return [self.apply(member, key, in_metadata=in_metadata) for member in value]
        if not isinstance(value, str):
            return value
        for kind in _KINDS_BY_KEY.get(key) or (KINDS if in_metadata else ()):
            if live := self._own.get((kind, value)) or self._shared.get((kind, value)):
                return live
        for recorded, live in self._inside_text.items():
            value = value.replace(recorded, live)
        return self._run_ids.to_live(value, keep=self._own_ids) if self._run_ids else value


_WEBHOOK_SECRETS = (("token",), ("authentication", "credentials"))
_HOOK = ("configuration", "taskPushNotificationConfig")
_IN_SENDS = (
    (MESSAGE, "message", "messageId"),
    (CONTEXT, "message", "contextId"),
    (TASK, "message", "taskId"),
    (WEBHOOK, *_HOOK, "id"),
    (ADDRESS, *_HOOK, "url"),
)
_ID_PATHS: dict[str, tuple[tuple[str, ...], ...]] = {
    **dict.fromkeys(op.SENDS, _IN_SENDS),
    **dict.fromkeys((op.GET_TASK, op.CANCEL_TASK, op.SUBSCRIBE), ((TASK, "id"),)),
    **dict.fromkeys(op.PUSH_CONFIGS, ((TASK, "taskId"),)),
    op.CREATE_PUSH_CONFIG: ((TASK, "taskId"), (WEBHOOK, "id"), (ADDRESS, "url")),
}
