"""The commands that block, and the enforcer: the one process that changes the firewall."""
