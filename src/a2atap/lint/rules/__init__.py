"""The lint rules, grouped by topic. Each module defines its rules, and then the checks that report them."""
