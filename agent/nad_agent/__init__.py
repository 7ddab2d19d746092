"""A network anomaly sensor.

The words that the whole project uses:

- A *frame* is one captured record. A *packet* is the innermost IP packet that it decodes to.
- A *flow* is the packets of one conversation, for at most 120 s.
- *Host context* counts the recent flows of a source, a destination, their pair and a service.
- A *snapshot* is a flow's features so far, with its host context.
- A *detector* scores snapshots or handshake series. What it flags is a *finding*.
- An *incident* is the findings of one attack. An *alert* tells of its start, an update or its end.

Times are whole microseconds.
"""

__version__ = "0.1.0"
