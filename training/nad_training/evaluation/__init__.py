"""Scores incidents against labelled captures."""
