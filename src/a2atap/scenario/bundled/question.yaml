name: A follow-up question
description: The planner asks for a date, and then gets a fare from the airline.

agents:
  - id: traveller
  - id: planner
    card:
      name: Trip planner
      description: Plans a trip, and asks for what it still needs to know.
      skills:
        - {id: plan, name: Plan a trip, description: Finds a flight for a place and a date., tags: [travel]}
    replies:
      - when: not task_id exists
        state: input-required
        text: Which day do you want to leave?
      - delegate: airline
  - id: airline
    replies:
      - chunks: ["Flight 1351 leaves at 09:40, ", "and costs €120."]

flow:
  - name: trip
    from: traveller
    to: planner
    message: Find me a flight to Lisbon.
    expect: {state: input-required, response_contains: Which day}
  - continue: trip
    message: On Friday.
    stream: true
    expect: {state: completed, response_contains: €120}
  - {get: trip, expect: {state: completed}}

assert:
  - exactly 1 delegation where peer == "airline" and caller == "planner"
