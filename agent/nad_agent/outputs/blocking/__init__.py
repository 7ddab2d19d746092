"""The sensor's part in blocking. It only asks: `nad-ctl enforce` decides and acts."""
