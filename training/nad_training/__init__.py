"""Makes the models that `nad_agent` runs, and reproduces the papers behind them."""
