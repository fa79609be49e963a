"""The sources that can be asked about, and the language for asking."""
