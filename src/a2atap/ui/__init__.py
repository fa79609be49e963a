"""The front ends: terminal output, the TUI and the HTML report."""
