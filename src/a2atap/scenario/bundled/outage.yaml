name: An outage behind an agent
description: Faults hit the shop, and then the warehouse behind it. The last order goes through.

agents:
  - id: customer
  - id: shop
    replies:
      - delegate: warehouse
  - id: warehouse
    replies:
      - text: 12 in stock

flow:
  - from: customer
    to: shop
    message: Any paper?
    fault: http=503
    expect: {response_status: 503}
  - from: customer
    to: shop
    message: Any ink?
    fault: drop when peer == "warehouse"
    expect: {state: failed, response_contains: warehouse}
  - from: customer
    to: shop
    message: Any ink now?
    expect: {state: completed, response_contains: 12 in stock}

assert:
  - exactly 1 delegation where peer == "warehouse" and state == "completed"
