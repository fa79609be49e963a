# A Python agent on 1.0 calls a JavaScript agent on 0.3, which calls a scripted one. The fault is on the inner hop.
# It needs node, and a python with the A2A SDK on the PATH: uv run a2atap run examples/scenarios/chain.yaml
name: A chain across languages and versions

agents:
  - id: user
  - id: warehouse
    replies:
      - text: 12 in stock
  - id: clerk
    command: node clerk.mjs
  - id: front
    command: python front.py

flow:
  - {from: user, to: front, message: "any paper?", expect: {response_contains: "clerk says: 12 in stock"}}
  - from: user
    to: front
    message: any ink?
    fault: http=503 times=1 when caller == "front" and peer == "clerk"
    expect: {state: completed, response_contains: 12 in stock}

assert:
  - every call where peer == "front" and method == "SendMessage" has version == "1.0"
  - every delegation where peer == "clerk" has caller == "front" and parent exists
  - every call where peer == "clerk" and method == "SendMessage" has version == "0.3"
  - exactly 3 delegations where peer == "clerk"
  - exactly 2 delegations where peer == "warehouse" and caller == "clerk"

hooks: [invariants.py:only_the_clerk_speaks_to_the_warehouse]
