"""`nad-train flows`: a table for each capture."""
