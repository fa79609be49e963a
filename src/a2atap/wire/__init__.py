"""From bytes to the normal form: framing, bindings, versions and redaction. No I/O."""
