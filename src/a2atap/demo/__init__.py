"""A small real network on the official SDK: a planner that asks a scripted model, and delegates to two peers."""
