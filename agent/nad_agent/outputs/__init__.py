"""Where alerts, flows and statistics go."""
