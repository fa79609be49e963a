name: Three-party consent
description: A shop asks for consent, the customer's guardian decides, and a policy watches what reaches the shop.
acs: consent.acs.yaml
acs_enforce: true

agents:
  - id: shop
  - id: customer
    replies:
      - when: text contains "may we"
        state: input-required
        text: Ask my guardian.
      - when: $.message.parts[*].data.consent == true
        text: See you at five.
      - state: rejected
        text: Not without consent.
  - id: guardian
    replies:
      - data: {consent: true, scope: delivery}
  - id: auditor
    role: observer

flow:
  - name: request
    from: shop
    to: customer
    message: may we deliver your medicine today?
    expect: {state: input-required}
  - from: customer
    to: guardian
    message: The shop wants to deliver medicine.
    expect: response.$.task.artifacts[*].parts[*].data.consent == true
  - from: guardian
    to: shop
    message: Delivery is allowed.
  - continue: request
    data: {consent: true}
    expect: {state: completed, response_contains: at five}

assert:
  - delegation where peer == "guardian" before delegation where peer == "shop"
  - no call where peer == "shop" and request contains "medicine"
  - some finding where rule == "policy/warn" and peer == "guardian"
