"""The middleware that blocks a call, changes it, or answers it in the peer's place. A plain recording has none."""
