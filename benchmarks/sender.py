"""Sends a bounded stream of UDP datagrams, from inside the benchmark's own namespace."""

import socket
import sys
import time

FLOWS, BURST, PORT = 500, 100, 9000


def main(address: str, size: int, rate: float, seconds: float) -> None:
    sockets = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(FLOWS)]
    for each in sockets:
        each.connect((address, PORT))
    payload, sent, began = bytes(size), 0, time.perf_counter()
    while (elapsed := time.perf_counter() - began) < seconds:
        if sent > elapsed * rate:
            time.sleep(0.0002)
            continue
        first = sent % FLOWS
        for each in sockets[first : first + BURST]:
            each.send(payload)
        sent += BURST
    print(sent, elapsed)


main(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]), float(sys.argv[4]))
