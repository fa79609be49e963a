"""Rules that say why a call failed, and whose fault that is."""
