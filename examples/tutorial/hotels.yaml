# What `a2atap mock` answers as the hotel agent.
- text: Casa do Rio, 3 nights, confirmation 4711.
