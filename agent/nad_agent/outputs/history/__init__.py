"""Fills the history: incidents with samples of their packets and snapshots, and the run itself."""
