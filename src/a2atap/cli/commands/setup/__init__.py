"""The commands that prepare certificates, addons and manifests."""
