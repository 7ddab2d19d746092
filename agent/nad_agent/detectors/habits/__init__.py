"""Learns what each device does, and reports lasting new behaviour.

- A *peer* is whom a device talks to: a registered domain where DNS shows one, else an address.
- A *channel* is a device's traffic with one peer on one service, over all its flows.
- A *contact* is a new conversation on a channel, or data after a pause in an open one.
- A *spell* is a channel's contacts since it was last silent for unusually long.
- A *profile* is what has been learned of a device. It is *settled* after a day.
- A peer is *familiar* if the device used it in that day, or has used it since for days without
  being reported. Any other is a *stranger*.
- A *swarm* is a run of many strangers, as on joining a peer-to-peer network.

`channels` follows all traffic in compiled code and keeps `profiles` up to date. It hands the few
channels that may matter to `reviews`, where `judge` holds them to the `standards`.
"""
