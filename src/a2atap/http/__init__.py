"""HTTP bodies and headers, for any protocol. Nothing here does I/O."""
