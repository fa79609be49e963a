"""Terminal output. Text from traffic has its control characters escaped, and is never read as markup."""
