"""Fifty megabytes each way, at about a gigabit a second."""


def write(wire):
    wire.connect(0, "192.168.1.20", ("203.0.113.9", 443)).talk(
        517, -4000, 300, -50_000_000, gap=5e-6
    )
    wire.connect(2, "192.168.1.20", ("192.168.1.5", 873)).talk(200, -80, 50_000_000, gap=5e-6)
