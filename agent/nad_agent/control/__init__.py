"""`nad-ctl`: looks into a state folder, and leaves the operator's decisions there."""
