"""systemd's notification protocol, as in sd_notify(3). Without systemd it does nothing."""

import os
import socket
import time
from contextlib import suppress


class Notifier:
    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        watched = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        self._interval = int(os.environ.get("WATCHDOG_USEC", "0")) / 4e6 if watched else 0
        self._next_ping = 0.0

    def send(self, *assignments: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
                sock.settimeout(1)
                sock.sendto("\n".join(assignments).encode(errors="replace"), self._address)

    def feed_watchdog(self) -> None:
        if self._interval and time.monotonic() >= self._next_ping:
            self._next_ping = time.monotonic() + self._interval
            self.send("WATCHDOG=1")
