"""The A2A protocol in each binding and version. Nothing here does I/O."""
