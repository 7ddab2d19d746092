"""TCP connections as the tap sees them.

A message is a signed size: positive from the client, negative from the server.
"""

from collections.abc import Iterable
from typing import Self

from nad_training.lab.dice import Dice
from nad_training.lab.network import Network
from nad_training.lab.packets import ACK, FIN, PSH, RST, SYN, TCP

CLIENT, SERVER = 0, 1
MIN_RETRANSMIT_S = 0.2
STORE_EVERY = 50_000  # segments; as tuples they take five times the memory

Ending = tuple[tuple[int, int], ...]  # who sends which flags
CLIENT_CLOSES: Ending = ((CLIENT, FIN | ACK), (SERVER, FIN | ACK), (CLIENT, ACK))
SERVER_CLOSES: Ending = ((SERVER, FIN | ACK), (CLIENT, FIN | ACK), (SERVER, ACK))
CLIENT_RESETS: Ending = ((CLIENT, RST | ACK),)
SERVER_HALF_CLOSES: Ending = ((SERVER, FIN | ACK), (CLIENT, ACK))
SERVER_ENDINGS: tuple[Ending, ...] = (
    SERVER_CLOSES,
    (*SERVER_HALF_CLOSES, (CLIENT, FIN | ACK), (SERVER, ACK)),
    (*SERVER_HALF_CLOSES, (CLIENT, RST | ACK)),
    ((SERVER, RST | ACK),),
)
CLIENT_ENDINGS: tuple[Ending, ...] = (
    CLIENT_CLOSES,
    ((CLIENT, FIN | ACK), (SERVER, ACK), (SERVER, FIN | ACK), (CLIENT, ACK)),
    ((CLIENT, FIN | ACK), (SERVER, FIN | ACK), (CLIENT, RST)),
    CLIENT_RESETS,
)


def any_ending(dice: Dice) -> Ending:
    return dice.choices(dice.pick(CLIENT_ENDINGS, SERVER_ENDINGS), weights=(5, 3, 1, 1))[0]


class Connection:
    """Making one writes its handshake. `time` is when its last message passed the tap."""

    def __init__(self, net: Network, time: float, client: int, server: int, port: int) -> None:
        self.net, self.time = net, float(time)
        self._random = net.dice.random
        client, server = int(client), int(server)
        self._stacks = near, far = net.stack(client), net.stack(server)
        own_port = near.next_port()
        self._heads = (client, server, TCP, own_port, port), (server, client, TCP, port, own_port)
        self._seq = [net.dice.getrandbits(32), net.dice.getrandbits(32)]
        self._latest = [self.time - 1, self.time - 1]
        self.windows = [near.window, far.window]
        self._unacknowledged = False
        self._speaker = CLIENT
        if len(net.segments) > STORE_EVERY:
            net.store_segments()

        self._options = near.syn_options
        self._emit(CLIENT, self.time, SYN)
        if self._random() < net.loss:
            self.time = self._emit(CLIENT, self.time + near.retries[0], SYN)
        self._seq[CLIENT] += 1
        self._options = min(near.syn_options, far.syn_options)
        self._step(SERVER, SYN | ACK)
        self._options = 12 if self._options == 20 else 0  # only timestamps outlast the handshake
        self._mss = min(near.mss, far.mss) - self._options - 20 * net.ipv6
        self._step(CLIENT, ACK)

    def say(self, message: int, wait: float | None = None) -> Self:
        """Send a message, `wait` seconds after the last one; by default as soon as it is ready."""
        side, left, net = int(message < 0), abs(message), self.net
        time = self._turn(side, wait)
        back = self._stacks[1 - side].delay
        round_trip = back + self._stacks[side].delay
        flight, in_flight, flight_start = 10 * self._mss, 0, time
        largest, owed = self._mss * net.offload, False
        while left:
            size = min(left, largest, flight)
            left -= size
            flags = ACK if left else PSH | ACK
            time = self._emit(side, time, flags, size)
            if self._random() < net.loss:
                time = self._emit(
                    side, time + round_trip + MIN_RETRANSMIT_S * (not left), flags, size
                )
            self._seq[side] += size
            if left:
                owed = not owed and net.offload == 1
                if not owed:
                    self._emit(1 - side, time + back, ACK)
                time += size / net.bytes_per_second
                in_flight += size
                if in_flight >= flight:  # slow start
                    time = flight_start = max(time, flight_start + round_trip)
                    flight, in_flight = flight * 2, 0
        self.time, self._unacknowledged = time, True
        return self

    def talk(self, messages: Iterable[int]) -> Self:
        for message in messages:
            self.say(message)
        return self

    def probe(self, side: int, wait: float) -> None:
        """A keep-alive or a window probe: one byte behind, so that the peer must answer."""
        time = self._turn(side, wait)
        self._seq[side] -= 1
        self.time = self._emit(side, time, ACK)
        self._seq[side] += 1
        self._step(1 - side, ACK)

    def close(self, ending: Ending, wait: float | None = None) -> float:
        for side, flags in ending:
            self._step(side, flags, wait)
            wait = 0
        return self.time

    def leave_open(self) -> None:
        self._turn(1 - self._speaker, wait=1)

    def _step(self, side: int, flags: int, wait: float | None = 0) -> None:
        self.time = self._emit(side, self._turn(side, wait), flags)
        self._seq[side] += bool(flags & (SYN | FIN))

    def _turn(self, side: int, wait: float | None) -> float:
        """When `side` next sends. Acknowledges the last message, unless that packet will."""
        if wait is None:
            wait = self._stacks[side].think * (0.5 + self._random())
        listener = 1 - self._speaker
        stack = self._stacks[listener]
        heard = self.time + stack.delay * (1 + self.net.jitter * self._random())
        if self._unacknowledged:
            if wait > stack.ack_delay:
                self._emit(listener, heard + stack.ack_delay * (stack.quick_acks < 0.5), ACK)
            elif self._random() < stack.quick_acks:
                self._emit(listener, heard, ACK)
        self._unacknowledged, self._speaker = False, side
        return (heard if side == listener else self.time) + wait

    def _emit(self, side: int, time: float, flags: int, size: int = 0) -> float:
        self._latest[side] = time = max(time, self._latest[side] + 2e-6)
        seq = self._seq[side] & 0xFFFFFFFF
        ack = self._seq[1 - side] & 0xFFFFFFFF if flags & ACK else 0
        options = 0 if flags == RST else self._options
        self.net.segments.append(
            (time, *self._heads[side], flags, seq, ack, self.windows[side], options, size, side)
        )
        return time
