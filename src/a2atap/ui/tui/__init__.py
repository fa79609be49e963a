"""The terminal interface. Only this package knows Textual. Traffic reaches it as inert rich text, never as markup."""
