"""Records calls as they pass: the middleware, and the per-call recorder that it shares with relaying servers."""
