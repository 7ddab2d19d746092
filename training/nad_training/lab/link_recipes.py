"""Attacks on the local link, and the honest events that look like them."""

from collections.abc import Callable, Sequence
from ipaddress import IPv4Address

from nad_agent import kinds
from nad_training.lab import link_frames as frames
from nad_training.lab.link import Link
from nad_training.lab.link_frames import Station

EVENT, END = 2400, 3600  # seconds; before the event the link is at peace
PREFIX = "fd00:1::"


def _settle(link: Link, count: int = 3, until: float = END) -> list[Station]:
    stations = [link.new_station() for _ in range(count)]
    for station in stations:
        joined = link.dice.uniform(0, 300)
        link.join(joined, station)
        link.live(station, joined + 10, until)
    return stations


def _advertise(
    link: Link, router: Station, start: float, stop: float, prefix: str = PREFIX
) -> None:
    for time in range(round(start), round(stop), link.dice.count(30, 600)):
        link.send(time, frames.router_advertisement(router, prefix))


def _rounds(link: Link) -> list[float]:
    gap = link.dice.log(0.5, 10)
    return [EVENT + number * gap for number in range(link.dice.count(15, 60))]


def poison(
    link: Link, times: Sequence[float], attacker: Station, victim: Station, manner: str
) -> None:
    """Each of the victim and the router is told that the other is at the attacker."""
    link.begin_attack(kinds.SPOOFING, times[0], attacker.mac, attacker.ipv4, link.router.ipv4)
    for time in times:
        for owner, told in (link.router, victim), (victim, link.router):
            posing = owner._replace(mac=attacker.mac)
            if manner == "reply":
                link.send(time, frames.arp_reply(posing, told))
            elif manner == "announcement":
                link.announce(time, posing, times=1)
            else:
                link.send(time, frames.arp_request(posing, told.ipv4, told.mac))
                link.send(time + 0.002, frames.arp_reply(told, posing))


def arp_spoofing(link: Link) -> None:
    attacker, victim, _ = _settle(link)
    manner = link.dice.pick("reply", "request", "announcement")
    poison(link, _rounds(link), attacker, victim, manner)


def neighbour_spoofing(link: Link) -> None:
    attacker, victim, _ = _settle(link)
    _advertise(link, link.router, 0, END)
    link.send(100, frames.neighbour_solicitation(attacker, link.router.ipv6))
    link.send(100.001, frames.neighbour_advertisement(link.router, attacker))
    link.begin_attack(kinds.SPOOFING, EVENT, attacker.mac, attacker.ipv6, link.router.ipv6)
    posing, told = link.router._replace(mac=attacker.mac), link.dice.pick(victim, None)
    for time in _rounds(link):
        link.send(time, frames.neighbour_advertisement(posing, told))


def _sweep(link: Link, start: float, asker: Station, present: list[Station], gap: float) -> None:
    answerers = {station.ipv4: station for station in present}
    for number in range(1, 255):
        target = IPv4Address(int(link.router.ipv4) & ~255 | number)
        if target in answerers:
            link.resolve(start + number * gap, asker, answerers[target])
        elif target != asker.ipv4:
            link.send(start + number * gap, frames.arp_request(asker, target))


def arp_sweep(link: Link) -> None:
    attacker, *others = _settle(link, 8)
    link.begin_attack(kinds.SCAN, EVENT, attacker.mac, attacker.ipv4)
    _sweep(link, EVENT, attacker, [link.router, *others], link.dice.log(0.001, 4))


def neighbour_sweep(link: Link) -> None:
    attacker, gap = _settle(link)[0], link.dice.log(0.001, 1)
    link.begin_attack(kinds.SCAN, EVENT, attacker.mac, attacker.ipv6)
    for number in range(link.dice.count(100, 1000)):
        link.send(
            EVENT + number * gap, frames.neighbour_solicitation(attacker, link.router.ipv6 + number)
        )


def rogue_dhcp(link: Link) -> None:
    rogue = _settle(link)[0]
    link.begin_attack(kinds.ROGUE_SERVER, EVENT, rogue.mac, rogue.ipv4)
    is_raced = link.dice.chance(0.5)  # or the true server has no lease left
    for time in EVENT, EVENT + 300:
        client = link.new_station()
        link.lease(time, client, rogue, router=rogue)
        link.resolve(time + 1, client, rogue)
        if is_raced:
            link.send(
                time + 0.05, frames.dhcp_reply(link.router, client, frames.OFFER, link.router)
            )


def rogue_router(link: Link) -> None:
    rogue = _settle(link)[0]
    _advertise(link, link.router, 0, END)
    link.begin_attack(kinds.ROGUE_SERVER, EVENT, rogue.mac, rogue.ipv6)
    _advertise(link, rogue, EVENT, END, link.dice.pick(PREFIX, "fd00:bad::"))


def dhcp_starvation(link: Link) -> None:
    attacker, dice = _settle(link)[0], link.dice
    sender, gap = dice.pick(attacker.mac, None), dice.log(0.005, 30)
    source = attacker.ipv4 if sender else frames.NO_ADDRESS
    link.begin_attack(kinds.STARVATION, EVENT, sender, source, link.router.ipv4)
    for number in range(min(250, round(1000 / gap))):
        time, client = EVENT + number * gap, link.new_station()
        link.send(time, frames.dhcp_request(client, frames.REQUEST, sender))
        link.send(time + 0.004, frames.dhcp_reply(link.router, client, frames.ACK, link.router))


def lease_reuse(link: Link) -> None:
    leaver = _settle(link, until=EVENT)[0]
    heir = leaver._replace(mac=link.new_mac(), name="heir")
    link.join(EVENT + link.dice.log(1, 600), heir)
    link.live(heir, EVENT + 620, END)


def docking_laptop(link: Link) -> None:
    """It has one address on Wi-Fi and on the dock, and is carried to and fro."""
    wireless = link.new_station("laptop")
    for number, time in enumerate(range(0, END, 300)):
        port = wireless._replace(mac=link.router.mac[:2] + b"dock") if number % 2 else wireless
        link.announce(time, port, times=3, gap=1)
        link.live(port, time + 3, time + 302, period=20)


def replaced_router(link: Link) -> None:
    stations = _settle(link, until=EVENT - 1)
    _advertise(link, link.router, 0, EVENT - 1)
    address = link.router.ipv4 + link.dice.pick(0, 253)
    link.router, back = Station(link.new_mac(), address), EVENT + link.dice.log(20, 600)
    link.announce(back, link.router, times=3)
    _advertise(link, link.router, back, END, "fd00:2::")
    for station in stations:
        link.join(back + link.dice.uniform(1, 60), station)
        link.live(station, back + 70, END)


def vrrp_failover(link: Link) -> None:
    """Two routers with addresses of their own pass a third between them, as keepalived does."""
    shared, routers = link.router, [link.new_station(), link.new_station()]
    stations, group = [link.new_station()], Station(b"\1\0\x5e\0\0\x12", IPv4Address("224.0.0.18"))
    for number, time in enumerate(range(0, END, 600)):
        master = routers[number % 2]
        link.router = shared._replace(mac=master.mac)
        link.resolve(time, master, routers[1 - number % 2])
        for burst in time + 0.1, time + 5.1:
            link.announce(burst, link.router, times=5, gap=0.001)
        for second in range(time, time + 600, 3):
            link.send(second, frames.ipv4_frame(master, group, 112, b"\x21\1\x64\1" + bytes(16)))
        link.lease(time + 6, stations[0])
        link.live(stations[0], time + 7, time + 599)


def bonded_server(link: Link) -> None:
    """It balances its load by giving each client one of its two MAC addresses."""
    clients, server = _settle(link, 6), link.new_station("server")
    ports = (
        server,
        server._replace(
            mac=link.dice.pick(link.new_mac(), server.mac[:5] + bytes([server.mac[5] ^ 1]))
        ),
    )
    link.live(server, 0, END)
    for number, client in enumerate(clients):
        for time in link.dice.ticks(310, END, 30).tolist():
            link.resolve(time, client, ports[number % 2])


def proxy_arp(link: Link) -> None:
    asker = _settle(link)[0]
    for remote in [link.new_station()._replace(mac=link.router.mac) for _ in range(50)]:
        for time in link.dice.ticks(310, END, 300).tolist():
            link.resolve(time, asker, remote)


def wifi_extender(link: Link) -> None:
    """It puts its own MAC address on its clients, which roam between it and the access point."""
    extender = _settle(link, 1)[0]
    for client in [link.new_station() for _ in range(6)]:
        link.lease(310, client)
        time, is_behind = 311.0, True
        while time < END:
            stay, seen = (
                link.dice.log(60, 1500),
                client._replace(mac=extender.mac) if is_behind else client,
            )
            link.announce(time, seen)
            link.live(seen, time + 3, min(END, time + stay))
            time, is_behind = time + stay + 1, not is_behind


def sleep_proxy(link: Link) -> None:
    proxy, asker = _settle(link, 2)
    sleeper = link.new_station("desktop")
    link.join(0, sleeper)
    for time in range(400, END, 400):
        standing_in = sleeper._replace(mac=proxy.mac)
        link.announce(time, standing_in, times=4, gap=1)
        link.resolve(time + 100, asker, standing_in)
        link.announce(time + 360, sleeper)
        link.resolve(time + 365, sleeper, link.router)


def random_macs(link: Link) -> None:
    for time in range(0, END, 60):
        phone = link.new_station("phone")._replace(mac=link.new_mac(is_random=True))
        link.join(time, phone)
        link.live(phone, time + 5, time + 59)


def two_dhcp_servers(link: Link) -> None:
    second = _settle(link)[0]
    for time in range(EVENT, END, 100):
        link.join(time, link.new_station(), *link.dice.sample([link.router, second], 2))


def mass_boot(link: Link) -> None:
    """After a power cut, 200 devices ask for leases until the router is back."""
    back = link.dice.uniform(0, 90)
    for _ in range(200):
        station, time, wait = link.new_station(), link.dice.uniform(0, 20), 4
        while time < back:
            link.send(time, frames.dhcp_request(station, frames.DISCOVER))
            time, wait = time + wait + link.dice.uniform(-1, 1), min(2 * wait, 64)
        link.send(time, frames.dhcp_reply(link.router, station, frames.OFFER, link.router))
        link.send(time, frames.arp_request(link.router, station.ipv4))
        link.join(time + 1, station)
        link.live(station, time + 10, 300, period=100)


_RECIPES: list[Callable[[Link], None]] = [
    *(arp_spoofing, neighbour_spoofing, arp_sweep, neighbour_sweep),
    *(rogue_dhcp, rogue_router, dhcp_starvation),
    *(lease_reuse, docking_laptop, replaced_router, vrrp_failover, bonded_server, proxy_arp),
    *(wifi_extender, sleep_proxy, random_macs, two_dhcp_servers, mass_boot),
]
LINK_SCENARIOS = {recipe.__name__: recipe for recipe in _RECIPES}


def generate_link(name: str, seed: int) -> Link:
    link = Link(f"{name} {seed}")
    LINK_SCENARIOS[name](link)
    return link
