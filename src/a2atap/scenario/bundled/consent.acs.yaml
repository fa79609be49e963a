agent_control_specification_version: 0.3.1-beta
metadata:
  name: consent
  description: Only the guardian may speak to the shop, and talk of health is flagged.

policies:
  handoffs:
    type: builtin
    default_decision: allow
    rules:
      - {name: guardian, field: snapshot.caller, op: equals, value: guardian, decision: allow}
      - {name: outsiders, field: tool.security_labels, op: contains, value: external, decision: deny}
      - {name: health, field: snapshot.text, op: contains, value: medicine, decision: warn}

intervention_points:
  pre_tool_call:
    policy_target: $.tool_call.args
    tool_name_from: $.tool_call.name
    policy: handoffs

tools:
  shop: {type: Tool, id: shop, security_labels: [external]}
