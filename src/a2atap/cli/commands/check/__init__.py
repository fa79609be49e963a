"""The commands that check or test traffic."""
