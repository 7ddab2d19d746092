"""Syslog: the message, the link that carries it, and the spool in which it waits."""
