"""A /24 is pinged, and a few hosts answer."""


def write(wire):
    for host in range(1, 255):
        wire.ping(host / 100, "192.168.1.7", f"192.168.2.{host}", answered=host % 20 == 0)
