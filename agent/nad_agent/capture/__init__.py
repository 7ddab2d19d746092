"""Frames from capture files and from live interfaces."""
