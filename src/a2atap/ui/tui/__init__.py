"""The terminal UI, and the only package that imports Textual. Traffic is shown as escaped text, never as markup."""
