"""Other ways to compute a Pad, expressed as format-independent steps."""
