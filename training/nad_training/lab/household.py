"""An honest month of gadgets and laptops, with the changes that a real one brings."""

from dataclasses import dataclass, field

import numpy as np

from nad_training.lab.dice import Times
from nad_training.lab.network import BENCHMARK_NET
from nad_training.lab.sessions import ROUTER, Manner, Sessions

MINUTE, HOUR, DAY = 60, 3600, 86_400
MEGABYTE = 1_000_000
SITES = 20_000  # that laptops visit, a few of them often
SORTS = ("plug", "camera", "speaker")


@dataclass
class Maker:
    """Its gadgets run the same firmware, and use the same cloud."""

    sort: str
    domain: str
    port: int
    period: float
    size: int
    manner: Manner
    hosts: list[int] = field(default_factory=list)


class Household:
    def __init__(self, seed: int, days: float) -> None:
        self.sessions = Sessions(f"household {seed}")
        self.dice, self.end = self.sessions.dice, days * DAY
        start = self.some_time()
        self.outage = start, start + self.dice.log(HOUR / 2, 9 * HOUR)  # of the uplink
        self._servers = self.dice.randrange(50_000)

    def add_gadgets(self, hosts: list[int]) -> None:
        dice = self.dice
        while hosts:
            count = dice.pick(1, 1, 1, 2, 3, 5)
            maker = Maker(
                dice.pick("plug", *SORTS),
                self.new_domain(),
                dice.pick(443, 443, 443, 80, 8883, 8443),
                dice.log(2 * MINUTE, 30 * MINUTE),
                dice.count(60, 1500),
                dice.pick(Manner.RECONNECTING, Manner.KEPT_OPEN),
                hosts[:count],
            )
            hosts = hosts[count:]
            self._add_cloud(maker)
            self._add_firmware(maker)
            for host in maker.hosts:
                times = self.online(dice.ticks(0, self.end, HOUR))
                pool = self.new_servers(len(times))
                self.visit(times, host, "pool.ntp.org", pool, 123, (48, 48), Manner.DATAGRAMS)
                if maker.sort == "camera":
                    self._add_camera(host)
                elif maker.sort == "speaker":
                    self._add_listening(host)

    def add_laptops(self, hosts: list[int]) -> None:
        dice, rollout = self.dice, self.some_time()
        sites, agent = self.new_servers(SITES), (self.new_domain(), self.new_server())
        for host in hosts:
            apps = [self._new_app(dice.pick(0, 0, self.some_time())) for _ in range(5)]
            apps.append((*agent, 8027, 5 * MINUTE, Manner.RECONNECTING, rollout))  # on all at once
            backup = self.new_domain(), self.new_server()
            for day in range(int(np.ceil(self.end / DAY))):
                start = day * DAY + dice.uniform(7, 10) * HOUR
                stop = min(self.end, start + dice.uniform(5, 14) * HOUR)
                if start >= stop or (day % 7 >= 5 and dice.chance(0.6)):
                    continue
                self._add_browsing(host, start, stop, sites)
                for name, server, port, period, manner, installed in apps:
                    times = self.online(dice.ticks(start, stop, period))
                    self.visit(
                        times[times > installed], host, name, server, port, (400, 900), manner
                    )
                size = dice.count(MEGABYTE, 60 * MEGABYTE)
                self.visit(self.online(np.array([stop])), host, *backup, 443, (size, 4000))

    def some_time(self) -> float:
        """After the first two days, where there are more."""
        return self.dice.uniform(min(2 * DAY, self.end / 2), self.end)

    def new_domain(self) -> str:
        return f"cloud{self.dice.randrange(10**6)}.{self.dice.pick('com', 'net', 'io', 'co.uk')}"

    def new_servers(self, count: int) -> np.ndarray:
        self._servers += count
        return BENCHMARK_NET + np.arange(self._servers - count, self._servers) * 7919 % 131_071

    def new_server(self) -> int:
        return int(self.new_servers(1)[0])

    def online(self, times: Times) -> Times:
        return times[(times < self.end) & ((times < self.outage[0]) | (times > self.outage[1]))]

    def visit(  # noqa: PLR0913, PLR0917
        self,
        times: Times,
        host: int,
        name: str | np.ndarray,
        server: int | np.ndarray,
        port: int,
        sizes: tuple[int | np.ndarray, int | np.ndarray],
        manner: Manner = Manner.RECONNECTING,
    ) -> None:
        """With look-ups: for one server, only the first time and now and then."""
        step = len(times) + 1 if manner is Manner.KEPT_OPEN else 10 if np.isscalar(server) else 1
        self.sessions.look_up(times[::step], host, name, server)
        self.sessions.call(
            times, host, server, port, sent=sizes[0], received=sizes[1], manner=manner
        )

    def _add_cloud(self, maker: Maker) -> None:
        """Its address changes every few days. It may move to another domain, or fail for hours."""
        dice = self.dice
        moves = np.arange(0, self.end, dice.log(DAY / 2, 10 * DAY))
        servers, fallback = self.new_servers(len(moves)), self.new_server()
        renamed, new_domain = self.some_time() if dice.chance(0.4) else self.end, self.new_domain()
        failure = self.some_time() if dice.chance(0.4) else self.end
        failures = self.outage, (failure, failure + dice.log(HOUR, 6 * HOUR))
        for host in maker.hosts:
            times = dice.ticks(0, self.end, maker.period)
            for start, stop in failures:
                times = times[(times < start) | (times > stop)]
                tries = dice.ticks(start, stop, dice.log(20, 300))
                tries = tries[tries < self.end]
                usual = servers[np.searchsorted(moves, start) - 1]
                self.sessions.call(tries, host, usual, maker.port, manner=Manner.UNANSWERED)
                self.sessions.call(tries[3:] + 5, host, fallback, 9443, manner=Manner.UNANSWERED)
            bounds = np.sort([*moves, renamed, *(stop for _, stop in failures)])
            for part in np.split(times, np.searchsorted(times, bounds)):
                if len(part):
                    name = f"api.{new_domain if part[0] >= renamed else maker.domain}"
                    server = int(servers[np.searchsorted(moves, part[0]) - 1])
                    self.visit(
                        part, host, name, server, maker.port, (maker.size, 200), maker.manner
                    )

    def _add_firmware(self, maker: Maker) -> None:
        """A download, after which the gadgets may report to one more domain for good."""
        dice, released = self.dice, self.some_time()
        is_own, has_telemetry = dice.chance(0.5), dice.chance(0.3)
        store = f"updates.{maker.domain if is_own else self.new_domain()}", self.new_server()
        telemetry = self.new_domain(), self.new_server()
        size, parts = dice.count(MEGABYTE, 40 * MEGABYTE), dice.pick(1, 1, 30)
        for host in maker.hosts:
            times = self.online(released + dice.random() * HOUR + np.arange(parts) * 40.0)
            self.visit(times, host, *store, dice.pick(80, 443), (500, size // parts))
            if has_telemetry and len(times) and times[-1] + 600 < self.end:
                reports = self.online(dice.ticks(times[-1] + 300, self.end, 15 * MINUTE))
                self.visit(reports, host, *telemetry, 443, (900, 200))

    def _add_camera(self, host: int) -> None:
        """Brokers at fixed addresses, clips on most days, and its owner looking in from afar."""
        dice, udp = self.dice, Manner.DATAGRAMS
        for broker in self.new_servers(2).tolist():
            times = self.online(dice.ticks(0, self.end, 10 * MINUTE))
            self.sessions.call(times, host, broker, 32100, sent=48, received=20, manner=udp)
        clips = self.online(np.sort(dice.many.uniform(0, self.end, int(self.end / DAY * 5))))
        sizes = dice.many.integers(MEGABYTE // 4, 4 * MEGABYTE, len(clips))
        self.visit(clips, host, self.new_domain(), self.new_servers(len(clips)), 443, (sizes, 900))
        for start in self.online(dice.many.uniform(0, self.end, int(self.end / DAY / 3))).tolist():
            phone, port, size = (
                self.new_server(),
                dice.randrange(20_000, 60_000),
                dice.count(1e6, 8e7),
            )
            self.sessions.call(start, host, phone, port, sent=size, manner=udp, rate=1e5)

    def _add_listening(self, host: int) -> None:
        """Now and then, hours of a radio station, which is fetched piece by piece."""
        dice = self.dice
        for start in dice.many.uniform(0, self.end, int(self.end / DAY / 4)).tolist():
            times = self.online(dice.ticks(start, start + dice.log(600, 3 * HOUR), 20))
            station = self.new_domain(), self.new_server()
            self.visit(times, host, *station, 443, (400, 110_000), Manner.KEPT_OPEN)

    def _new_app(self, installed: float) -> tuple[str, int, int, float, Manner, float]:
        dice = self.dice
        manner = dice.pick(Manner.RECONNECTING, Manner.KEPT_OPEN)
        return self.new_domain(), self.new_server(), 443, dice.log(120, 1000), manner, installed

    def _add_browsing(self, host: int, start: float, stop: float, sites: np.ndarray) -> None:
        """Pages; a tab that polls for hours; and a call with a bare address."""
        dice = self.dice
        pages = dice.many.uniform(start, stop, dice.count(15, 60)).repeat(6)
        times = self.online(pages + dice.many.uniform(0, 3, len(pages)))
        ranks = dice.many.zipf(1.25, len(times)) % SITES
        names = np.char.mod("www.site%d.com", ranks)
        sizes = (
            dice.many.integers(500, 4000, len(times)),
            dice.many.integers(500, 60_000, len(times)),
        )
        self.visit(times, host, names, sites[ranks], 443, sizes)
        name, server, port, _, manner, _ = self._new_app(0)
        polls = self.online(dice.ticks(dice.uniform(start, stop), stop, dice.log(25, 1000)))
        self.visit(polls, host, name, server, port, (700, 300), manner)
        if dice.chance(0.3):
            begun = dice.uniform(start, stop)
            times = self.online(np.arange(begun, begun + dice.log(300, 2 * HOUR), 15))
            relay, udp = self.new_server(), Manner.DATAGRAMS
            self.sessions.call(times, host, relay, 3478, sent=50_000, received=50_000, manner=udp)


def home_month(seed: int, devices: int = 30, days: float = 30) -> Sessions:
    """A quarter of the devices are laptops, which have the lowest addresses."""
    household, hosts = Household(seed, days), list(range(ROUTER + 1, ROUTER + 1 + devices))
    household.add_laptops(hosts[: devices // 4])
    household.add_gadgets(hosts[devices // 4 :])
    return household.sessions
