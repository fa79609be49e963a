"""The actions that a rewrite rule can take."""
