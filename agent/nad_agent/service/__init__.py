"""The long-running sensor: its loop, state, health and installation."""
