"""Floods of many flows, floods inside one flow, and reflection."""

import numpy as np
from numpy.typing import ArrayLike

from nad_training.lab.dice import Integers, Times
from nad_training.lab.network import (
    BROADCAST,
    SSDP_GROUP,
    SYN_RETRIES,
    Hosts,
    Network,
    PacketRows,
    Parties,
)
from nad_training.lab.packets import ACK, CWR, ECE, ECHO_REPLY, FIN, PSH, RST, SYN, TCP, UDP, URG
from nad_training.lab.protocols import COMMON_PORTS, look_up

STRAY_FLAGS = (
    *(ACK, ACK, PSH | ACK, RST, RST | ACK, RST | FIN, FIN, FIN | ACK, FIN | PSH | URG, SYN | FIN),
    *(0, FIN | SYN | RST | PSH | ACK | URG),
)
AMPLIFIERS = (  # port, and the least and most bytes in a reply
    (53, 500, 4096),
    (123, 440, 468),
    (1900, 250, 400),
    (11211, 1400, 1400),
    (389, 1400, 3200),
    (161, 80, 3000),
    (19, 200, 5000),
    (500, 60, 500),
    (3702, 600, 1400),
    (137, 150, 400),
    (4500, 60, 500),
    (5683, 100, 1000),
    (47808, 30, 500),
    (37810, 600, 900),
)


class Flood:
    """Who sends how fast at whom. `senders` and `times` have one entry for each packet."""

    def __init__(self, net: Network, sources: int | None = None, slowest: float = 50) -> None:
        self.net, dice = net, net.dice
        self.count = max(600, net.budget * 2 // 3)
        if sources is None:  # one host, a few, a botnet, or forged addresses
            sources = dice.pick(1, 1, 1, dice.count(2, 10), dice.count(10, 1000), self.count)
        self.sources = net.hosts(sources, inside=sources <= 10 and dice.chance(0.6))
        self.host = net.host(inside=sources > 10 or dice.chance(0.75))
        self.victim: Hosts = self.host  # or a host for each packet
        self.senders: Integers = dice.many.choice(self.sources, self.count, sources < self.count)
        self.times: Times = dice.times(self.count, dice.log(slowest, 200_000))

    @property
    def parties(self) -> Parties:
        return self.sources, np.unique(self.victim)

    def send(self, **fields: ArrayLike) -> PacketRows:
        return self.net.send(self.times, self.senders, self.victim, **fields)

    def ports(self, one_flow: bool, random_share: float) -> dict[str, int | Integers]:
        dice = self.net.dice
        port = dice.choice(COMMON_PORTS)
        if one_flow:  # or one for each of a tool's threads
            sockets = dice.fresh_ports(dice.pick(1, 1, dice.count(2, 30)))
            return {"sport": dice.many.choice(sockets, self.count), "dport": port}
        spread = dice.chance(random_share)
        own = dice.ports if len(self.sources) > 10 else dice.fresh_ports
        return {"sport": own(self.count), "dport": dice.fresh_ports(self.count) if spread else port}

    def disguise(self, sent: PacketRows) -> None:
        """At times, open a one-flow flood with a packet that makes it look like an answer."""
        dice, first = self.net.dice, sent[:1]
        earlier = first["time"] - dice.log(0.001, 20)
        if dice.chance(0.6):
            return
        if first["proto"] == TCP and dice.chance(0.5):
            self.net.add(first, time=earlier, flags=SYN | ACK, payload=0)
        else:
            flags = dice.pick(ACK, PSH | ACK, RST) if first["proto"] == TCP else 0
            self.net.answer(first, time=earlier, flags=flags, payload=dice.count(1, 100))

    def noticed(self, rows: PacketRows) -> PacketRows:
        """What the victim answers: nothing, everything, a share, or all until it is overwhelmed."""
        dice = self.net.dice
        share = self.net.some(rows, dice.random())
        return dice.pick(rows[:0], rows[:0], rows, rows, share, rows[: dice.count(20, len(rows))])


def syn_flood(net: Network, one_flow: bool = False) -> Parties:
    dice, flood = net.dice, Flood(net, 1 if one_flow else None)
    sent = flood.send(
        flags=dice.pick(SYN, SYN, SYN, SYN, SYN | ECE | CWR),
        options=dice.pick(0, 0, 0, 4, 12, 20),
        payload=dice.pick(0, 0, 0, dice.count(1, 1400)),
        # One source on random ports would be a port scan.
        **flood.ports(one_flow, random_share=0.15 * (len(flood.sources) > 1)),
    )
    if one_flow:
        flood.disguise(sent)
    if dice.chance(0.25):
        net.refuse(flood.noticed(sent))
        return flood.parties
    accepted = net.accept(flood.noticed(sent))
    if len(flood.sources) < flood.count and dice.chance(0.5):  # the sender's own kernel objects
        net.answer(accepted, flags=RST, ack=0, options=0)
    elif not one_flow:
        net.repeat(accepted[: dice.count(100, 2000)], dice.choice(SYN_RETRIES)[:3])
    return flood.parties


def scattered_flood(net: Network) -> Parties:
    """One source draws ports at random and never stops. A scan tries each once, and is done."""
    net.budget *= 3
    dice, flood = net.dice, Flood(net, 1, slowest=1000)
    ports = {
        "sport": dice.fresh_ports(flood.count),
        "dport": dice.many.integers(1, 65536, flood.count),
    }
    if dice.chance(0.5):
        sent = flood.send(flags=dice.pick(SYN, SYN, ACK, PSH | ACK), **ports)
    else:
        ports["sport"] = dice.ports(flood.count)
        sent = flood.send(payload=dice.sizes(flood.count, 64, 1440), **ports)
    net.refuse(flood.noticed(sent))
    return flood.parties


def tcp_flood(
    net: Network, one_flow: bool = False, flags: tuple[int, ...] = STRAY_FLAGS
) -> Parties:
    """Segments that belong to no connection."""
    dice, flood = net.dice, Flood(net, 1 if one_flow else None, 200 if one_flow else 50)
    payload = dice.sizes(flood.count, 1, 1440) * dice.chance(0.4)
    fields = flood.ports(one_flow, 0.1)
    if dice.chance(0.4):  # one packet, sent again and again
        fields |= {"seq": dice.getrandbits(32), "ack": dice.getrandbits(32)}
    sent = flood.send(flags=dice.choice(flags), payload=payload, **fields)
    if one_flow:
        flood.disguise(sent)
    net.refuse(flood.noticed(sent))
    return flood.parties


def udp_flood(net: Network, one_flow: bool = False) -> Parties:
    dice, flood = net.dice, Flood(net, 1 if one_flow else None, 400 if one_flow else 50)
    usual = dice.pick(0, 512, 1024, 1400, dice.randint(1000, 1440))
    payload = dice.sizes(flood.count, 1, 1440) if dice.chance(0.4) else usual
    ports = flood.ports(one_flow, 0.4)
    if len(flood.sources) > 10:  # a crowd that shares its source port is a reflection
        ports["sport"] = dice.pick(1024 + flood.senders * 31 % 64000, dice.fresh_ports(flood.count))
    sent = flood.send(payload=payload, **ports)
    if one_flow:
        flood.disguise(sent)
    net.refuse(flood.noticed(sent))
    return flood.parties


def udp_blast(net: Network) -> Parties:
    """As a bot or a three-line script does it: one socket and one buffer, as fast as it can."""
    dice, flood = net.dice, Flood(net, 1)
    flood.times = dice.times(flood.count, dice.log(1500, 60_000))
    size = dice.pick(512, 1024, 1400, dice.count(16, 1440), dice.randint(1000, 1440))
    port = dice.pick(dice.choice(COMMON_PORTS), dice.randrange(1024, 65536))
    sent = flood.send(payload=size, sport=dice.randrange(32768, 61000), dport=port)
    flood.disguise(sent)
    if dice.chance(0.3):
        net.refuse(flood.noticed(sent))
    return flood.parties


def broadcast_flood(net: Network) -> Parties:
    """Every host of the link must take each datagram, and none complains."""
    dice, flood = net.dice, Flood(net, 1, slowest=500)
    flood.victim = dice.pick(BROADCAST, SSDP_GROUP)
    size = dice.pick(0, dice.count(16, 1440), dice.count(200, 1440))
    flood.send(payload=size, **flood.ports(one_flow=False, random_share=0.2))
    return flood.parties


def icmp_flood(net: Network, one_flow: bool = False) -> Parties:
    dice, flood = net.dice, Flood(net, 1 if one_flow else net.dice.count(2, 5000), 100)
    payload = dice.pick(0, 56, dice.count(8, 1440), dice.count(8, 1440))
    sent = net.ping(flood.times, flood.senders, flood.victim, payload)
    if one_flow:
        flood.disguise(sent)
    net.answer(flood.noticed(sent))
    return flood.parties


def fragment_flood(net: Network) -> Parties:
    """Huge datagrams, or pieces that never make a whole."""
    dice, flood = net.dice, Flood(net)
    if dice.chance(0.5):
        offset = 8 * dice.many.integers(1, 8000, dice.pick(1, flood.count))
        flood.send(
            proto=dice.pick(TCP, UDP),
            payload=8 * dice.count(1, 180),
            fragment_id=dice.ports(flood.count),
            fragment_offset=offset,
            more_fragments=dice.chance(0.5),
        )
        return flood.parties
    size = dice.count(1500, 65_000)
    count = flood.count * 1480 // size
    times, senders = flood.times[:count], flood.senders[:count]
    if dice.chance(0.5):
        net.answer(flood.noticed(net.ping(times, senders, flood.victim, size)))
    else:
        net.send(times, senders, flood.victim, sport=dice.ports(count), dport=80, payload=size)
    return flood.parties


def dns_flood(net: Network) -> Parties:
    answered = net.dice.pick(0, 0, 1, net.dice.log(0.02, 0.7), net.dice.uniform(0.2, 0.8))
    flood = Flood(net, slowest=8000 if answered == 1 else 60)  # a script asks thousands a second
    if len(flood.sources) > 10:  # any slower, and it is a name server's ordinary day
        flood.times = net.dice.times(
            flood.count, net.dice.log(8000 if answered == 1 else 1000, 200_000)
        )
    look_up(net, flood.times, flood.senders, flood.victim, answered)
    return flood.parties


def udp_reflection(net: Network) -> Parties:
    return reflect_udp(Flood(net, net.dice.count(5, 8000), slowest=15))


def reflect_udp(flood: Flood) -> Parties:
    net, dice = flood.net, flood.net.dice
    senders, count = flood.senders, flood.count
    vectors = np.array(dice.sample(AMPLIFIERS, dice.pick(1, 1, 1, 2, 3)))
    port, least, most = vectors[senders % len(vectors)].T
    # A reflector gives the same answer each time; its neighbour's may differ.
    position = dice.pick(dice.random(), senders * 40503 % 1021 / 1021)
    size = (least + (most - least) * position).astype(int)
    fixed = np.full(count, dice.choice(COMMON_PORTS))
    target = dice.pick(fixed, 1024 + senders * 31 % 64000, dice.fresh_ports(count))
    sent = flood.send(sport=port, dport=target, payload=size)
    if dice.chance(0.3):
        net.icmp_error(net.some(sent, dice.log(0.005, 0.3)))
    return flood.parties


def synack_reflection(net: Network) -> Parties:
    return reflect_syn_acks(Flood(net, net.dice.count(5, 8000), slowest=20))


def reflect_syn_acks(flood: Flood) -> Parties:
    net, dice = flood.net, flood.net.dice
    flags = np.where(flood.senders % 100 < dice.pick(0, 0, 15, 60), RST | ACK, SYN | ACK)
    options = np.where(flags & SYN, dice.pick(0, 4, 4, 20), 0)
    ports: dict[str, ArrayLike] = {
        "sport": dice.choice(COMMON_PORTS),
        "dport": dice.ports(flood.count),
    }
    sent = flood.send(flags=flags, options=options, **ports)
    if dice.chance(0.3):
        net.refuse(sent)
    else:
        net.repeat(sent[flags & SYN > 0], dice.pick((), (1, 3), (2, 4)))
    return flood.parties


def icmp_reflection(net: Network) -> Parties:
    flood = Flood(net, net.dice.count(10, 5000))
    net.ping(flood.times, flood.senders, flood.victim, net.dice.count(8, 1440), ECHO_REPLY)
    return flood.parties


def reflector_abuse(net: Network) -> Parties:
    """Requests forged in the victim's name, on their way to reflectors inside."""
    dice, count = net.dice, max(200, net.budget // 3)
    forged, reflectors = net.host(inside=False), net.hosts(dice.count(1, 10), inside=True)
    port, least, most = dice.choice(AMPLIFIERS)
    times, targets = dice.times(count, dice.log(30, 20_000)), dice.many.choice(reflectors, count)
    size = dice.count(8, max(9, min(60, least / 6)))
    asked = net.send(times, forged, targets, sport=dice.ports(count), dport=port, payload=size)
    net.serve(net.some(asked, dice.pick(1, 1, dice.uniform(0.2, 1))), dice.count(least, most))
    return forged, reflectors
