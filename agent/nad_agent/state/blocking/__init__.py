"""What the sensor, the enforcer and `nad-ctl` share about blocks."""
