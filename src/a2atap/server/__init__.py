"""One running tap: its configuration, ports, wrapped command and control channel."""
