"""Rules for one call: its HTTP exchange, envelope, version, fields and errors."""
