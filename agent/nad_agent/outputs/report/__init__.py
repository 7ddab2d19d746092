"""A replay as one HTML page. Everything gathered for it has a cap, so memory stays flat."""
