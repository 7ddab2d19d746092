"""What a device does once it works for someone else, to lay over other traffic."""

from nad_training.lab.sessions import Manner, Sessions

CONTROLLER = 0xCB007142  # 203.0.113.66
SWARM_NETWORK = 0x64400000  # 100.64.0.0/10


def check_in(  # noqa: PLR0913
    sessions: Sessions,
    device: int,
    start: float,
    *,
    count: int,
    period: float,
    jitter: float = 0,
    manner: Manner = Manner.RECONNECTING,
    port: int = 443,
    domain: str | None = None,
    controller: int = CONTROLLER,
) -> None:
    """Each gap is drawn evenly from `period`, less and more its share `jitter`."""
    gaps = period * sessions.dice.many.uniform(1 - jitter, 1 + jitter, count)
    times = start + gaps.cumsum() - gaps[0]
    if domain:
        sessions.look_up(start, device, domain, controller)
    sent = sessions.dice.many.integers(200, 260, count)
    sessions.call(times, device, controller, port, sent=sent, received=120, manner=manner)


def upload(  # noqa: PLR0913
    sessions: Sessions,
    device: int,
    start: float,
    size: int,
    *,
    rate: float = 1e6,
    controller: int = CONTROLLER,
) -> None:
    sessions.call(start, device, controller, sent=size, rate=rate)


def join_swarm(sessions: Sessions, device: int, start: float, *, peers: int, period: float) -> None:
    """A datagram to one new peer after another, each on a port of its own. Half of them answer."""
    many = sessions.dice.many
    times = start + many.exponential(period, peers).cumsum()
    hosts, ports = (
        SWARM_NETWORK + many.integers(1 << 22, size=peers),
        many.integers(1024, 65536, peers),
    )
    received = many.choice([0, 290], peers)
    sessions.call(times, device, hosts, ports, sent=100, received=received, manner=Manner.DATAGRAMS)
