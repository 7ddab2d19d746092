"""Findings in, a few incidents out."""
