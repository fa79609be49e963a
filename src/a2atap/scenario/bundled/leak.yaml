name: A handoff that the policy denies
description: The customer writes to the shop directly. A preview only flags that, and enforcing halts the run there.
acs: consent.acs.yaml

agents:
  - id: customer
  - id: guardian
  - id: shop

flow:
  - {from: customer, to: guardian, message: I need my medicine.}
  - {from: customer, to: shop, message: Here is my prescription.}
  - {from: guardian, to: shop, message: Please deliver at five.}
