"""The cascade's dial, and screening in bulk."""
