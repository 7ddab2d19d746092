"""Starvation in DHCP or DHCPv6: many clients ask for leases, and none is heard from again."""

import heapq
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from nad_agent import HOUR, MINUTE, SECOND
from nad_agent.detectors.lan.server import Role
from nad_agent.detectors.lan.stations import NEVER, Station, Stations
from nad_agent.detectors.lan.wording import DHCP_NAMES, on_link
from nad_agent.incidents.alert import Severity, Traffic
from nad_agent.incidents.finding import Finding
from nad_agent.incidents.incident import Description
from nad_agent.incidents.site import Site
from nad_agent.incidents.statements import Statement, state_incident
from nad_agent.incidents.wording import counted, duration
from nad_agent.kinds import STARVATION
from nad_agent.streams.link_messages import (
    DHCP_PORT,
    DHCPV6_PORT,
    UNSPECIFIED,
    LinkMessage,
    Sort,
    is_group,
)
from nad_agent.tables.addresses import IPV4_PREFIX, ip_bytes, mac_text
from nad_agent.tables.bounded import BoundedDict

# A real client uses its lease at once, and asks again within 65 s if it gets none (RFC 2131, 4.1).
USING_TIME, RETRY_TIME = 15 * SECOND, 70 * SECOND
# Most do so much sooner, which is what counts where the capture ends.
USUAL_USING_TIME, USUAL_RETRY_TIME = SECOND, 5 * SECOND
LEAST_RETRY_GAP = 2 * SECOND  # sooner requests are copies, or the next step of one exchange
LEAST_MADE_UP, MADE_UP_PER_REAL = 10, 2  # clients within the window
WINDOW = HOUR
MOST_WAITING = 300  # new clients at once that are taken for a boot after a power cut
MOST_SPOKEN_FOR = 64  # the same, of those whose requests another MAC address sends
OWN_IDENTIFIERS = 10  # that count as one client; Windows' dial-in server takes ten leases ahead
HOLD = 15 * MINUTE
MAX_CLIENTS, MAX_POOLS, MAX_SENDERS = 2048, 64, 32
_ALL_SERVERS = {
    DHCP_PORT: IPV4_PREFIX + b"\xff" * 4,
    DHCPV6_PORT: ip_bytes("ff02::1:2"),
}

ClientKey = tuple[int, int]  # its MAC address, and its identifier if that is not one of its own


@dataclass(slots=True)
class NewClient:
    key: ClientKey
    request: LinkMessage
    deadline: int
    address: bytes = b""  # that it was offered, or asked for
    offered_at: int | None = None
    has_retried: bool = False
    is_counted: bool = False

    @property
    def is_spoken_for(self) -> bool:
        return self.request.sender not in (0, self.request.mac) or bool(self.key[1])


@dataclass(slots=True)
class Episode:
    first: int
    last: int
    clients: int = 0
    impossible: int = 0  # of them, with a MAC address that no network card has
    leases: int = 0
    senders: Counter[int] = field(default_factory=Counter)


@dataclass(slots=True)
class Pool:
    """The new clients of one link."""

    server: bytes
    server_mac: int = 0
    last: int = NEVER
    waiting: dict[ClientKey, NewClient] = field(default_factory=dict)  # to be heard
    latest: dict[int, NewClient] = field(default_factory=dict)  # of those, by MAC address
    by_address: dict[bytes, NewClient] = field(default_factory=dict)
    spoken_for: int = 0  # of those waiting
    made_up: deque[tuple[int, NewClient]] = field(default_factory=lambda: deque(maxlen=MAX_CLIENTS))
    real: deque[int] = field(default_factory=lambda: deque(maxlen=MAX_CLIENTS))  # when heard
    judged: dict[ClientKey, int] = field(default_factory=lambda: BoundedDict(MAX_CLIENTS))  # when
    identifiers: dict[int, set[int]] = field(default_factory=lambda: BoundedDict(MAX_CLIENTS))
    episode: Episode | None = None


class Starvation:
    def __init__(self, stations: Stations, site: Site) -> None:
        self._stations, self._site = stations, site
        self._pools: dict[Role, Pool] = {}
        self.deadlines: list[tuple[int, Role, ClientKey]] = []  # a heap, of the clients that wait
        self.shed = 0

    def note_request(self, message: LinkMessage) -> Finding[Statement] | None:
        now, mac, role = message.time, message.mac, Role(message.link, message.port)
        if message.is_relayed:
            return None
        if role not in self._pools and len(self._pools) >= MAX_POOLS:
            self.shed += 1
            return None
        pool = self._pools.get(role) or self._pools.setdefault(role, Pool(_ALL_SERVERS[role.port]))
        pool.last, own = now, pool.identifiers.setdefault(mac, set())
        if len(own) < OWN_IDENTIFIERS:
            own.add(message.client)
        key = mac, 0 if message.client in own else message.client
        if (not key[1] and self._stations.get(mac)) or now - pool.judged.get(key, NEVER) < WINDOW:
            return None
        if client := pool.waiting.get(key):
            client.has_retried |= now - client.request.time >= LEAST_RETRY_GAP
            _expect(pool, client, message.address if message.peer not in UNSPECIFIED else b"")
            return None
        client = NewClient(key, message, now + RETRY_TIME)
        if len(self.deadlines) < MAX_CLIENTS:
            pool.waiting[key] = pool.latest[mac] = client
            pool.spoken_for += client.is_spoken_for
            heapq.heappush(self.deadlines, (now + USING_TIME, role, key))
        is_flood = len(pool.waiting) > MOST_WAITING or pool.spoken_for > MOST_SPOKEN_FOR
        if is_flood and not self._is_under_attack(pool, now):
            for each in pool.waiting.values():
                self._count(pool, each, now)
        if is_flood or _is_impossible(message) or key not in pool.waiting:
            self._count(pool, client, now)
            return self._verdict(pool, message, now)
        return None

    def note_offer(self, message: LinkMessage) -> None:
        pool = self._pools.get(Role(message.link, message.port))
        if pool and message.address not in UNSPECIFIED:
            pool.server, pool.server_mac = message.peer, message.sender
            if client := pool.latest.get(message.mac):
                if pool.episode and client.is_counted and client.offered_at is None:
                    pool.episode.leases += 1
                _expect(pool, client, message.address)
                client.offered_at = message.time
                client.deadline = min(message.time, client.request.time + RETRY_TIME) + USING_TIME

    def note_life(self, message: LinkMessage) -> None:
        """Behind a Wi-Fi extender, a client is heard under its address but not its MAC address."""
        for port in _ALL_SERVERS:
            if pool := self._pools.get(Role(message.link, port)):
                is_check = message.sort == Sort.QUESTION and message.address in UNSPECIFIED
                user = pool.by_address.get(message.peer if is_check else message.address)
                for client in pool.waiting.get((message.sender, 0)), user:
                    if client and client.key in pool.waiting:
                        _release(pool, client)
                        pool.real.append(message.time)

    def due_before(self, time: int) -> Iterator[Finding[Statement]]:
        while self.deadlines and self.deadlines[0][0] < time:
            now, role, key = heapq.heappop(self.deadlines)
            pool = self._pools[role]
            client = pool.waiting.get(key)
            if client and client.deadline > now:
                heapq.heappush(self.deadlines, (min(client.deadline, now + USING_TIME), role, key))
            elif client:
                _release(pool, client)
                pool.judged.pop(key, None)
                pool.judged[key] = now
                if not (client.is_counted or self._is_turned_away(client, now)):
                    self._count(pool, client, now)
                    if found := self._verdict(pool, client.request, now):
                        yield found

    def finish(self, now: int) -> Iterator[Finding[Statement]]:
        """Those that still wait are judged by the time that they have had."""
        for pool in self._pools.values():
            latest = None
            for client in pool.waiting.values():
                usual = USUAL_RETRY_TIME if client.offered_at is None else USUAL_USING_TIME
                is_late = now - (client.offered_at or client.request.time) >= usual
                if self._is_turned_away(client, now):
                    pool.real.append(now)
                elif not client.is_counted and (is_late or client.key[1]):
                    self._count(pool, latest := client, now)
            if latest and (found := self._verdict(pool, latest.request, now)):
                yield found

    def expire(self, now: int) -> None:
        self._pools = {role: pool for role, pool in self._pools.items() if now - pool.last < WINDOW}

    def _is_turned_away(self, client: NewClient, now: int) -> bool:
        """It is real, but the server is down or has no lease left."""
        device = None if client.key[1] else self._site.devices.by_mac.at(client.request.mac, now)
        is_known = device is not None and now + self._site.epoch - device.first_seen > WINDOW
        return client.offered_at is None and (client.has_retried or is_known)

    def _is_under_attack(self, pool: Pool, now: int) -> bool:
        return pool.episode is not None and now - pool.episode.last <= HOLD

    def _count(self, pool: Pool, client: NewClient, now: int) -> None:
        if not client.is_counted:
            client.is_counted = True
            pool.made_up.append((now, client))

    def _verdict(self, pool: Pool, request: LinkMessage, now: int) -> Finding[Statement] | None:
        while pool.made_up and now - pool.made_up[0][0] > WINDOW:
            pool.made_up.popleft()
        while pool.real and now - pool.real[0] > WINDOW:
            pool.real.popleft()
        if pool.episode is None or not self._is_under_attack(pool, now):
            if len(pool.made_up) < max(LEAST_MADE_UP, MADE_UP_PER_REAL * len(pool.real)):
                return None
            pool.episode = Episode(min(client.request.time for _, client in pool.made_up), now)
        episode = pool.episode
        episode.last = now
        for _, client in pool.made_up:
            episode.clients += client.request.total
            episode.impossible += _is_impossible(client.request)
            episode.leases += client.offered_at is not None
            sender = client.request.sender
            has_room = sender in episode.senders or len(episode.senders) < MAX_SENDERS
            if has_room and client.is_spoken_for:
                episode.senders[sender] += client.request.total
        pool.made_up.clear()
        description = self._describe(request.but(time=now), pool, episode)
        return state_incident(
            now, description, key=(STARVATION, request.link, request.port), hold=HOLD
        )

    def _describe(self, request: LinkMessage, pool: Pool, episode: Episode) -> Description:
        sender, sent = max(episode.senders.items(), key=lambda pair: pair[1], default=(0, 0))
        if 2 * sent < episode.clients:
            sender = 0
        station = self._stations.of(sender) if sender else Station()
        span = duration(episode.last - episode.first)
        evidence = [f"{episode.clients:,} new clients asked for leases in {span}, and used none"]
        if episode.leases:
            evidence.append(f"the server set aside at least {counted(episode.leases, 'lease')}")
        if episode.impossible:
            evidence.append(f"{episode.impossible:,} have a MAC address that no network card has")
        evidence.append(
            f"the requests come from {mac_text(sender)}"
            if sender
            else "the requests' source MAC addresses are made up too, so the sender is unknown"
        )
        return on_link(request)(
            kind=STARVATION,
            title=f"{DHCP_NAMES[request.port]} starvation",
            severity=Severity.HIGH,
            first_seen=episode.first,
            source=station.used_ipv4 if request.port == DHCP_PORT else station.own_ipv6,
            destination=pool.server,
            port=request.port,
            source_mac=sender,
            destination_mac=pool.server_mac,
            evidence=tuple(evidence),
            traffic=Traffic(packets_to_victim=episode.clients, packets_from_victim=episode.leases),
        )


def _is_impossible(request: LinkMessage) -> bool:
    return is_group(request.mac) or is_group(request.sender)


def _expect(pool: Pool, client: NewClient, address: bytes) -> None:
    if address:
        pool.by_address.pop(client.address, None)
        client.address, pool.by_address[address] = address, client


def _release(pool: Pool, client: NewClient) -> None:
    del pool.waiting[client.key]
    pool.spoken_for -= client.is_spoken_for
    pool.by_address.pop(client.address, None)
    if pool.latest.get(client.request.mac) is client:
        del pool.latest[client.request.mac]
