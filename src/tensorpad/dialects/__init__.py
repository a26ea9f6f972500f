"""Each system's Pad, in its own convention."""
