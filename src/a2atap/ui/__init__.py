"""The front ends: terminal output and the TUI."""
