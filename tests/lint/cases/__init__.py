"""For each rule: traffic that breaks it, words of its message, and like traffic that raises no alarm."""

from lint.cases import (
    answer_rules,
    card_rules,
    card_security_rules,
    delivery_rules,
    extension_rules,
    failure_rules,
    http_rules,
    push_rules,
    rpc_rules,
    security_rules,
    shape_rules,
    stream_rules,
    task_rules,
    version_rules,
)

CASES = {
    **card_rules.CASES,
    **card_security_rules.CASES,
    **delivery_rules.CASES,
    **version_rules.CASES,
    **task_rules.CASES,
    **answer_rules.CASES,
    **shape_rules.CASES,
    **stream_rules.CASES,
    **rpc_rules.CASES,
    **http_rules.CASES,
    **failure_rules.CASES,
    **push_rules.CASES,
    **security_rules.CASES,
    **extension_rules.CASES,
}
