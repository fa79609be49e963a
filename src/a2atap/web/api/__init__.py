"""The page's endpoints. Each module has those of one job, on its `router`."""
