"""The protocol's objects, and validation against them."""
