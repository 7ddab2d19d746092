"""Defaults that the command line needs before it loads NumPy."""

MAX_FLOWS = 131_072
