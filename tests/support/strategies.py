"""JSON made of A2A's own words in any arrangement, which gets much further into a decoder than random bytes do."""

from hypothesis import strategies as st

KEYS = """
    task message statusUpdate artifactUpdate id taskId contextId sessionId status state timestamp artifact artifacts
    artifactId index append parts content text file data raw bytes kind type role history final configuration blocking
    pushNotificationConfig config name parent authentication schemes token credentials url tasks configs result error
    code details reason supportedInterfaces additionalInterfaces securitySchemes security skills capabilities
    metadata tenant
"""
WORDS = ["task", "status-update", "artifact-update", "message", "text", "file", "apiKey", "user", "working", "t1"]
WORDS += ["TASK_STATE_COMPLETED", "tasks/t1", "http://h/?key=1", "2026-01-05T10:00:00Z", "", "\ud800", "\0"]

documents = st.recursive(
    st.none() | st.booleans() | st.sampled_from([0, 3, -32001, 2**70, 0.5, *WORDS]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=5),
    max_leaves=25,
)
