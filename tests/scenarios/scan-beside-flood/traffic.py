"""The flood outgrows host context, while its victim is scanned at 20 ports a second."""


def write(wire):
    wire.syn_flood(0, ("192.168.1.10", 80), count=120_000, rate=12_000)
    wire.scan(2, "192.168.1.7", "192.168.1.10", range(1000, 1150), rate=20)
