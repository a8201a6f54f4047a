"""Campaigns of soft errors: single bits of the RTL, flipped in the midst of a run."""
