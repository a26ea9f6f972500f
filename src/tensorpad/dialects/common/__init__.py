"""What the dialects share: orders of widths, rules for fills, checks and the fast call."""
