"""Labelled captures, real and generated, as the snapshots that the agent would score."""
