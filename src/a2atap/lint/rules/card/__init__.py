"""Rules for an agent card, and for whether traffic agrees with it."""
