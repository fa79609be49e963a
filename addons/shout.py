"""An example custom rewrite: a2atap record --forward URL --rewrite custom=addons/shout.py:shout"""


def shout(call, event):
    """Called for each event of a reply, in the A2A 1.0 shape whatever the wire's dialect.

    `call` has the fields that a rule's `when` has. Change `event` in place and return None, or return another.
    """
    artifacts = event.get("task", event).get("artifacts", [])
    if "artifactUpdate" in event:
        artifacts = [event["artifactUpdate"]["artifact"]]
    for artifact in artifacts:
        for part in artifact["parts"]:
            if "text" in part:
                part["text"] = part["text"].upper()
