"""One interface, followed by name as it appears, goes down, vanishes and returns."""

import time

from nad_agent.capture import devices
from nad_agent.capture.frames import Frames
from nad_agent.capture.libpcap import PcapError
from nad_agent.capture.ring import Ring, RingSettings

SLOWEST_RETRY = 30.0  # seconds, after libpcap refused an interface that is up


class Interface:
    def __init__(self, name: str, number: int, settings: RingSettings) -> None:
        self.name = name
        self.settings = settings
        self.ring: Ring | None = None
        self.problem: str | None = None  # why nothing can be seen
        self.may_idle = False  # silence is normal on it
        self.frames = 0  # read so far, across reopenings
        self.backlogged = False
        self._number = number
        self._ifindex = 0
        self._drops = 0
        self._retry_at = 0.0
        self._retry_delay = 1.0

    def check(self) -> None:
        """Opens or closes the ring to suit the link's state, and updates `problem`."""
        state = devices.link_state(self.name)
        self.may_idle = bool(state and state.may_idle)
        if self.ring and (state is None or state.ifindex != self._ifindex) and not self.backlogged:
            self.close()
        if state is None:
            self.problem = f"does not exist (there are: {', '.join(devices.names()[:12])})"
        elif not state.up:  # an open ring stays: it holds frames, and resumes with the link
            self.problem = f"is down (`ip link set {self.name} up` brings it up)"
        elif self.ring or self._open(state.ifindex):
            self.problem = None if state.carrier else "has no carrier"

    def read(self) -> Frames | None:
        self.backlogged = False
        if self.ring is None:
            return None
        try:
            frames = self.ring.read()
        except PcapError as error:
            self.problem = f"cannot be read: {error}"
            self.close()
            return None
        self.backlogged = self.ring.has_backlog
        self.frames += len(frames.index)
        return frames if len(frames.index) else None

    def new_drops(self) -> int:
        drops, self._drops = self._drops, 0
        return drops + (self.ring.new_drops() if self.ring else 0)

    def close(self) -> None:
        if self.ring:
            self._drops += self.ring.new_drops()
            self.ring.close()
            self.ring = None

    def _open(self, ifindex: int) -> bool:
        if time.monotonic() < self._retry_at:
            return False
        try:
            self.ring = Ring(self.name, self._number, self.settings)
        except PcapError as error:
            self.problem = f"cannot be opened: {error}"
            self._retry_at = time.monotonic() + self._retry_delay
            self._retry_delay = min(2 * self._retry_delay, SLOWEST_RETRY)
            return False
        self._ifindex, self._retry_delay = ifindex, 1.0
        return True
