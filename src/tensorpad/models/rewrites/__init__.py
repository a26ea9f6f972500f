"""Other ways to compute a Pad, as steps that belong to no format."""
