"""The rules that traffic and cards are judged by."""
