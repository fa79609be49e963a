"""What is said about how something turned out: outcomes, failures and findings."""
