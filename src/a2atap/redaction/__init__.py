"""Takes secrets out of traffic, once, on its way into storage."""
