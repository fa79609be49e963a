#!/bin/sh
# Tests the planner against trip.jsonl, with no peer, model or real key.
set -e
export OPENAI_BASE_URL=http://127.0.0.1:9000/v1 OPENAI_API_KEY=dummy

a2atap replay trip.jsonl --offline --strict -- python agent.py "Three nights in Lisbon"
a2atap assert 'exactly 1 delegation where peer == "hotels" and state == "completed"' 'at most 2 model_calls'
a2atap chaos trip.jsonl --offline --success '^Booked' --fail-on crashed,hung,leaked,lied,inconclusive \
    --fault http=503 --fault drop --fault state=failed --fault hostile=false-success \
    -- python agent.py "Three nights in Lisbon"
