"""Speed, as ratios beside a peer in the same run. `make bench` runs them all."""
