"""One local link: its stations, the frames that they exchange, and the capture that results."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from heapq import merge
from ipaddress import IPv4Address, IPv6Address
from operator import itemgetter

import numpy as np

from nad_agent.kinds import ROGUE_SERVER, SPOOFING, STARVATION, Kind
from nad_training.lab import link_frames as frames
from nad_training.lab.dice import Dice
from nad_training.lab.link_frames import Station
from nad_training.lab.packets import IPV4_MAPPED, MICROSECONDS, Packets
from nad_training.lab.pcap import FILE_HEADER, to_pcap

ARP_CACHE_SECONDS = 600
_OUTSIDE_MACS = (b"\2\0\xc6\x12", b"\2\0\xc6\x13")  # as `to_pcap` makes them for 198.18.0.0/15


@dataclass(frozen=True)
class LinkAttack:
    kind: Kind
    start: int  # microseconds since 1970
    attacker_mac: bytes | None  # unless it is forged
    parties: tuple[IPv4Address | IPv6Address, ...]  # the attacker's address first

    @property
    def rule(self) -> str:
        """As a manifest's `attack_rule`."""
        attacker = self.parties[0]
        if self.kind == STARVATION:
            return "proto=udp&port=67"
        if attacker.version == 6:
            return f"proto=icmp&host={attacker if self.kind != SPOOFING else self.parties[1]}"
        if self.kind == ROGUE_SERVER:
            return f"host={attacker}&port=67"
        return f"arp_sender={(self.attacker_mac or b'').hex(':')}"


class Link:
    """Times are seconds from `epoch`."""

    def __init__(self, seed: str, router: int = 0xC0A80001, epoch: float | None = None) -> None:
        self.dice = Dice(seed)
        self.epoch = self.dice.uniform(1.6e9, 1.75e9) if epoch is None else epoch
        self.router = station_of(router, "router")
        self.attack: LinkAttack | None = None
        self._frames: list[tuple[int, bytes]] = []
        self._last_address = router

    def new_mac(self, *, is_random: bool = False) -> bytes:
        return bytes([self.dice.randrange(64) << 2 | is_random << 1]) + self.dice.randbytes(5)

    def new_station(self, name: str = "") -> Station:
        self._last_address += 1 + (self._last_address & 255 == 254) * 2
        number = self._last_address & 0xFFFF
        return Station(self.new_mac(), IPv4Address(self._last_address), name or f"host-{number}")

    def send(self, time: float, frame: bytes) -> None:
        self._frames.append((self._stamp(time), frame))

    def begin_attack(
        self, kind: Kind, time: float, mac: bytes | None, *parties: IPv4Address | IPv6Address
    ) -> None:
        self.attack = LinkAttack(kind, self._stamp(time), mac, parties)

    def _stamp(self, time: float) -> int:
        return int(self.epoch * MICROSECONDS) + round(time * MICROSECONDS)

    def announce(self, time: float, station: Station, times: int = 2, gap: float = 2) -> None:
        for number in range(times):
            self.send(time + number * gap, frames.arp_request(station, station.ipv4))

    def resolve(self, time: float, asker: Station, *answerers: Station) -> None:
        self.send(time, frames.arp_request(asker, answerers[0].ipv4))
        for answerer in answerers:
            self.send(time + self.dice.log(2e-4, 0.02), frames.arp_reply(answerer, asker))

    def lease(
        self, time: float, client: Station, *servers: Station, router: Station | None = None
    ) -> None:
        """All the servers offer; the client takes the first one's lease."""
        servers, router = servers or (self.router,), router or self.router
        self.send(time, frames.dhcp_request(client, frames.DISCOVER))
        for number, server in enumerate(servers, 1):
            self.send(time + number / 100, frames.dhcp_reply(server, client, frames.OFFER, router))
        self.send(time + 0.1, frames.dhcp_request(client, frames.REQUEST))
        self.send(time + 0.11, frames.dhcp_reply(servers[0], client, frames.ACK, router))

    def join(self, time: float, station: Station, *servers: Station) -> None:
        """It takes a lease, checks and announces its address (RFC 5227), and finds the router."""
        self.lease(time, station, *servers)
        time += self.dice.uniform(0.2, 1.2)
        self.send(time, frames.arp_request(station._replace(ipv4=frames.NO_ADDRESS), station.ipv4))
        self.announce(time + 2, station)
        self.resolve(time + 2.5, station, self.router)

    def live(self, station: Station, start: float, stop: float, period: float = 45) -> None:
        """It and the router keep each other's addresses fresh."""
        for time in self.dice.ticks(start, stop, period).tolist():
            self.resolve(time, *self.dice.sample([station, self.router], 2))

    def accompany(self, packets: Packets, names: dict[int, str] | None = None) -> None:
        """Add the leases and the ARP without which the packets' inside hosts could not talk."""
        site = IPV4_MAPPED + self.router.ipv4.packed[:2]
        for source in np.unique(packets["src"]).tolist():
            host = int.from_bytes(source[12:])
            if not source.startswith(site) or host == int(self.router.ipv4):
                continue
            station = station_of(host, (names or {}).get(host, f"host-{host & 0xFFFF}"))
            times = packets["time"][packets["src"] == np.void(source)] / MICROSECONDS - self.epoch
            for time in times[np.unique(times // 43_200, return_index=True)[1]].tolist():
                self.join(time - 5, station)
            for time in times[np.unique(times // ARP_CACHE_SECONDS, return_index=True)[1]].tolist():
                self.resolve(time - 0.03, station, self.router)

    def to_pcap(self, packets: Packets | None = None) -> bytes:
        """With the packets too, whose outside hosts are then behind the router."""
        own = (
            (time, struct.pack("<4I", *divmod(time, MICROSECONDS), len(frame), len(frame)) + frame)
            for time, frame in sorted(self._frames, key=itemgetter(0))
        )
        others = () if packets is None else self._routed(packets)
        return FILE_HEADER + b"".join(map(itemgetter(1), merge(own, others, key=itemgetter(0))))

    def _routed(self, packets: Packets) -> Iterator[tuple[int, bytes]]:
        capture, at = to_pcap(packets), len(FILE_HEADER)
        for time in packets["time"].tolist():
            end = at + 16 + int.from_bytes(capture[at + 8 : at + 12], "little")
            macs = (capture[place : place + 6] for place in (at + 16, at + 22))
            routed = (self.router.mac if mac.startswith(_OUTSIDE_MACS) else mac for mac in macs)
            yield time, b"".join([capture[at : at + 16], *routed, capture[at + 28 : end]])
            at = end

    def __len__(self) -> int:
        return len(self._frames)


def station_of(host: int, name: str) -> Station:
    """With the MAC address that `to_pcap` gives the host."""
    return Station(b"\2\0" + host.to_bytes(4), IPv4Address(host), name)
