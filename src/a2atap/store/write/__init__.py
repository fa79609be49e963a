"""Writes a run: redacts and analyses calls on a background thread, and stores them."""
