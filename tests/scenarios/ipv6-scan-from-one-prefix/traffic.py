"""An outside scanner that changes its address within one /64."""


def write(wire):
    for number in range(5):
        ports = range(1 + 200 * number, 201 + 200 * number)
        wire.scan(3 * number, f"2001:db8:1:1::{number + 1}", "2001:db8:2::1", ports)
