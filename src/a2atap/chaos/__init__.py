"""Chaos testing: runs a command once for each delegation and fault, each time as a replay with one rewrite rule."""
