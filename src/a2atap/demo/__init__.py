"""A small real network on the official SDK: a planner that delegates to two peers."""
