"""Checks that an unchanged agent of each framework is recorded whole, and replays offline: `make test-frameworks`."""
