"""What a running tap prints."""
