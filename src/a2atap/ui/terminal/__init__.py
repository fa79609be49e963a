"""What a2atap shows in a terminal. Text from traffic goes through the sanitiser, and is never read as markup."""
