"""The same scan once a minute for half an hour."""


def write(wire):
    for minute in range(30):
        wire.scan(60 * minute, "192.168.1.7", "192.168.1.1", range(1, 201))
