"""Sends the calls that show how an agent behaves. Lint judges them."""
