name: An offer expires
description: A day passes in a few milliseconds, and an auditor is told each outcome.

agents:
  - id: buyer
  - id: seller
    replies:
      - when: text contains "quote"
        state: input-required
        text: €40. Do you accept?
        ttl: 1h
      - when: text contains "print"
        chunks: ["500 copies, ", "bound."]
        duration: 8h
  - id: auditor
    role: observer

flow:
  - {name: offer, from: buyer, to: seller, message: "a quote, please", expect: {state: input-required}}
  - {name: job, from: buyer, to: seller, message: print the catalogue, wait: false}
  - advance: 59m
  - {get: offer, expect: {state: input-required}}
  - advance: 2m
  - {get: offer, expect: {state: failed, response_contains: expired}}
  - {continue: offer, message: I accept, expect: error == "UnsupportedOperation"}
  - {get: job, expect: {state: working}}
  - advance: 1d
  - {get: job, expect: {state: completed, response_contains: "500 copies, bound."}}
