"""The domain types and tables that the other packages share. Of a2atap, it imports only `util`."""
