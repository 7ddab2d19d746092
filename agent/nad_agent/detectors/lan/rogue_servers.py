"""Rogue DHCP servers and IPv6 routers: those that contradict the established or the listed one."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from nad_agent import HOUR, MINUTE, SECOND
from nad_agent.detectors.lan.server import (
    ADVERTISING,
    MEMORY,
    SENIORITY,
    Role,
    Server,
    is_stub_router,
)
from nad_agent.detectors.lan.stations import Stations
from nad_agent.detectors.lan.wording import DHCP_NAMES, on_link, some_named
from nad_agent.incidents.alert import MAX_LISTED, Severity, Traffic
from nad_agent.incidents.finding import Finding
from nad_agent.incidents.site import Site
from nad_agent.incidents.statements import Statement, state_incident
from nad_agent.incidents.wording import duration
from nad_agent.kinds import ROGUE_SERVER
from nad_agent.streams.link_messages import (
    DHCP_PORT,
    DHCPV6_PORT,
    UNSPECIFIED,
    Given,
    LinkMessage,
    Setting,
)
from nad_agent.tables.addresses import ip_text, mac_text
from nad_agent.tables.bounded import BoundedDict

RACE = 10 * SECOND  # within which two servers answer the same request
HOLD = HOUR  # leases are rare, so an incident waits this long for the next
MAX_ROLES = 1024
MAX_SERVERS = 8  # in one role; so many at once are made up
_ALL_IPV6 = b"\xff\x02" + bytes(13) + b"\x01"
_LINK_LOCAL = Setting(Given.NETWORK, b"\xfe\x80" + bytes(14), 10)
_CLIENT_PORTS = {DHCP_PORT: 68, DHCPV6_PORT: 546}

ServerKey = int | bytes


@dataclass(slots=True)
class Offers:
    """What a server has done in this run, on the steady clock."""

    latest: LinkMessage
    since: int
    messages: int = 0
    clients: dict[int, LinkMessage] = field(default_factory=lambda: BoundedDict(MAX_LISTED))

    def has_raced(self, other: "Offers | None") -> bool:
        return other is not None and any(
            client in other.clients and abs(offer.time - other.clients[client].time) < RACE
            for client, offer in self.clients.items()
        )


class RogueServers:
    def __init__(self, stations: Stations, site: Site) -> None:
        self._stations, self._site = stations, site
        self.known: dict[Role, dict[ServerKey, Server]] = {}  # in order of first sight
        self._offers: dict[tuple[Role, ServerKey], Offers] = {}
        # A newcomer may replace a server that has left, so it waits for that one to be heard.
        self.awaited: dict[int, dict[tuple[Role, ServerKey], None]] = {}
        self.shed = 0

    def judge(self, message: LinkMessage) -> Iterator[Finding[Statement] | None]:
        role, sender = Role(message.link, message.port), message.sender
        servers = self.known.get(role, {})
        others = (each for key, each in servers.items() if key != sender)
        is_stub = role.port == ADVERTISING and is_stub_router(message.settings, others)
        if is_stub or not self._note(role, sender, message, message.settings):
            return
        yield self._verdict(role, sender, message.time)
        for named in [each for each in servers.values() if not each.is_heard]:
            if named.address in (message.peer, *message.given(Given.SERVER)):
                self._forget(role, named.key)
            elif not named.is_suspect and (role, named.key) in self._offers:
                yield self._verdict(role, named.key, message.time)  # this offer may have lost to it

    def judge_request(self, request: LinkMessage) -> Finding[Statement] | None:
        """A switch hides a unicast offer, but the client's Request names the server to all."""
        role, address = Role(request.link, request.port), request.peer
        if address in UNSPECIFIED or request.address in UNSPECIFIED:
            return None
        binding = self._site.devices.bindings.at(address, request.time)
        mac, identifier = binding.mac if binding else 0, Setting(Given.SERVER, address)
        for other in self.known.get(role, {}).values():
            is_named = address == other.address or identifier in other.settings or mac == other.mac
            if other.is_heard and is_named:
                return None
        given = {Setting(Given.NETWORK, request.address): True}
        is_noted = self._note(role, address, request.but(sender=mac), given)
        return self._verdict(role, address, request.time) if is_noted else None

    def hear(self, message: LinkMessage) -> list[Finding[Statement] | None]:
        """The sender was awaited."""
        return [self._verdict(*each, message.time) for each in self.awaited.pop(message.sender)]

    def _note(
        self, role: Role, key: ServerKey, message: LinkMessage, given: dict[Setting, bool]
    ) -> bool:
        if role not in self.known and len(self.known) >= MAX_ROLES:
            self.shed += 1
            return False
        servers, now = self.known.setdefault(role, {}), message.time + self._site.epoch
        if key not in servers and len(servers) >= MAX_SERVERS:
            self._forget(role, next(reversed(servers)))
            self.shed += 1
        server = servers.setdefault(key, Server(0, b"", now, is_heard=isinstance(key, int)))
        server.mac, server.is_relayed = message.sender, message.is_relayed
        server.address = message.peer if role.port else message.address
        server.note(given, now)
        offers = self._offers.get((role, key))
        if offers is None or message.time - offers.latest.time > HOLD:
            offers = self._offers[role, key] = Offers(message, message.time)
        offers.latest = message
        offers.messages += message.total
        if role.port:
            offers.clients.pop(message.mac, None)
            offers.clients[message.mac] = message
        return True

    def _forget(self, role: Role, key: ServerKey) -> None:
        del self.known[role][key]
        self._offers.pop((role, key), None)
        for newcomers in self.awaited.values():
            newcomers.pop((role, key), None)
        self.awaited = {awaited: each for awaited, each in self.awaited.items() if each}

    def expire(self, now: int) -> None:
        for role, servers in list(self.known.items()):
            is_crowded = len(servers) >= MAX_SERVERS
            for key, server in list(servers.items()):
                kept = HOLD if is_crowded and server.last - server.first < MINUTE else MEMORY
                if now + self._site.epoch - server.last > kept:
                    self._forget(role, key)
            if not servers:
                del self.known[role]

    def _verdict(self, role: Role, key: ServerKey, now: int) -> Finding[Statement] | None:
        server = self.known[role][key]
        others = [
            each for each in self.known[role].values() if each is not server and each.is_heard
        ]
        if not server.is_heard and not self._has_clients(role, server, others):
            return None
        if reason := self._is_rogue_by_itself(role, server, others, now):
            return self._report(role, server, None, reason, now)
        for other in others:
            suspect, rival = self._suspect_and_rival(role, server, other)
            is_news = suspect is server or not suspect.is_suspect
            is_excused = self._is_listed(role, suspect) and suspect.address != rival.address
            may_be_rogue = is_news and not is_excused and (role, suspect.key) in self._offers
            if may_be_rogue and self._contradicts(role, suspect, rival, now):
                return self._report(role, suspect, rival, _seniority(suspect, rival), now)
        return None

    def _has_clients(self, role: Role, named: Server, others: list[Server]) -> bool:
        """One Request may name the server of the network that the client has come from."""
        offers = self._offers[role, named.key]
        return len(offers.clients) > 1 or any(
            offers.has_raced(self._offers.get((role, other.key))) for other in others
        )

    def _is_listed(self, role: Role, server: Server) -> bool:
        policy = self._site.policy
        listed = policy.dhcp_servers if role.port else policy.ipv6_routers
        listed += policy.ipv6_routers if role.port == DHCPV6_PORT else ()
        return mac_text(server.mac) in listed or ip_text(server.address) in listed

    def _is_rogue_by_itself(
        self, role: Role, server: Server, others: list[Server], now: int
    ) -> str:
        """The reason, if it is."""
        if self._is_listed(role, server):
            return ""
        if self._is_unlisted(role, server, others):
            return f"it is not listed under {'dhcp_servers' if role.port else 'ipv6_routers'}"
        if role.port == DHCP_PORT:
            return ""
        networks = (each for each in server.latest if role.port and each.kind == Given.NETWORK)
        if any(map(_LINK_LOCAL.overlaps, networks)):
            return "no true server leases link-local addresses"
        if not others and self._is_first_of_its_kind(role, server, now):
            what = (
                "DHCPv6 server, and this is not its"
                if role.port
                else "IPv6 router, and this is not its IPv4"
            )
            return f"this network had no {what} router"
        return ""

    def _is_unlisted(self, role: Role, server: Server, others: list[Server]) -> bool:
        """The provider's server, on an uplink that is watched too, need not be listed."""
        site = self._site
        if not (site.policy.dhcp_servers if role.port else site.policy.ipv6_routers):
            return False
        if any(self._is_listed(role, other) for other in others):
            return role.port != DHCPV6_PORT or not self._stations.of(server.mac).routes
        if role.port == DHCPV6_PORT or not server.is_heard:  # it may be listed in another way
            return False
        offered = self._offers[role, server.key].latest.address
        is_uplink = len(site.interfaces) > 1 and self._stations.of(server.mac).routes
        return not is_uplink and (not role.port or offered in UNSPECIFIED or site.is_home(offered))

    def _suspect_and_rival(self, role: Role, one: Server, other: Server) -> tuple[Server, Server]:
        older, newer = sorted((other, one), key=lambda each: each.first)
        incumbents = dict(self._incumbents(role))

        def trust(server: Server) -> tuple[bool, ...]:
            is_senior = server is older and newer.is_newer_than(older)
            routes = server.mac in incumbents
            is_sure = server.is_heard, self._is_listed(role, server), not server.is_suspect
            return *is_sure, is_senior, server.is_relayed, routes

        if trust(older) != trust(newer):
            return (older, newer) if trust(older) < trust(newer) else (newer, older)
        has_won = role.port and newer.first - older.first < RACE  # as a rogue has to
        suspect, rival = (older, newer) if has_won else (newer, older)
        return (suspect, rival) if suspect.foreign_to(rival, role) else (rival, suspect)

    def _contradicts(self, role: Role, suspect: Server, rival: Server, now: int) -> bool:
        """While the rival is still there; if that is unknown, the rival is awaited."""
        offers, epoch = self._offers[role, suspect.key], self._site.epoch
        has_raced = offers.has_raced(self._offers.get((role, rival.key)))
        foreign = suspect.foreign_to(rival, role)
        if not foreign:  # what an unheard server hands out is unknown
            return not suspect.is_heard and has_raced and suspect.is_newer_than(rival)
        if has_raced or len(self.known[role]) >= MAX_SERVERS:
            return True
        if not offers.latest.is_ethernet or suspect.last < rival.first:
            return False  # they may be on different interfaces, or the suspect has left
        began = suspect.first if suspect.is_suspect else suspect.changed
        since = max(began, now + epoch - HOLD)
        # A router that has handed DHCP over to another device is still there, and is still named.
        station = self._stations.of(rival.mac)
        is_in_place = station.own(rival.address) in (rival.address, *UNSPECIFIED)
        is_heard = is_in_place and station.last + epoch > since and since == began
        is_no_heir = any(each.kind in (Given.ROUTER, Given.ROUTE) for each in foreign) or (
            role.port == DHCP_PORT and not (suspect.is_heard and suspect.gives(Given.NETWORK))
        )
        if rival.last >= since or (
            is_no_heir and (is_heard or station.forwarded_at + epoch > since)
        ):
            return True
        self.awaited.setdefault(rival.mac, {})[role, suspect.key] = None
        return False

    def _is_first_of_its_kind(self, role: Role, server: Server, now: int) -> bool:
        """On a network that has long done without, unless it is that network's router."""
        since, incumbents = server.first - self._site.epoch, dict(self._incumbents(role))
        if server.mac in incumbents or not self._offers[role, server.key].latest.is_ethernet:
            return False
        if role.port:
            routers = self.known.get(role._replace(port=ADVERTISING), {}).values()
            if any(each.gives(Given.SERVER) and each.mac in incumbents for each in routers):
                return False
        for mac, there_since in incumbents.items():
            if server.is_suspect or since - there_since >= (SENIORITY if role.port else HOUR):
                if self._stations.of(mac).last > max(since, now - HOLD):
                    return True
                self.awaited.setdefault(mac, {})[role, server.key] = None
        return False

    def _incumbents(self, role: Role) -> Iterator[tuple[int, int]]:
        """The routers, and for DHCPv6 the other servers, with since when each is there."""
        for port in (DHCP_PORT, ADVERTISING) if role.port == DHCPV6_PORT else ():
            for other in self.known.get(role._replace(port=port), {}).values():
                if not other.is_suspect:
                    yield other.mac, max(0, other.first - self._site.epoch)
        for mac, router in self._stations.routers.items():
            if router.routes:
                yield mac, router.forwards_since

    def _report(
        self, role: Role, suspect: Server, rival: Server | None, reason: str, now: int
    ) -> Finding[Statement]:
        suspect.is_suspect = True
        offers = self._offers[role, suspect.key]
        evidence = [f"{each.label} hands out {each.offer}" for each in (suspect, rival) if each]
        if not suspect.is_heard:
            evidence[0] = (
                f"clients take leases from {suspect.label}, whose offers are not seen here"
            )
        addresses = (each.address for each in offers.clients.values())
        offered = tuple(address for address in addresses if address not in UNSPECIFIED)
        evidence.append(reason)
        if offered:
            evidence.append(f"it offered {some_named(self._site.devices, offered, now)}")
        is_unsure = rival is not None and not suspect.is_newer_than(rival)
        is_doubtful = is_unsure or (rival and not suspect.foreign_to(rival, role))
        description = on_link(offers.latest, "icmp6 and ip6[40] = 134")(
            kind=ROGUE_SERVER,
            title=f"rogue {DHCP_NAMES[role.port]} server" if role.port else "rogue IPv6 router",
            severity=Severity.MEDIUM if is_doubtful else Severity.HIGH,
            first_seen=offers.since,
            source=suspect.address,
            destination=offered[0]
            if offered
            else offers.latest.address
            if role.port
            else _ALL_IPV6,
            port=_CLIENT_PORTS.get(role.port),
            source_mac=suspect.mac,
            sources=(suspect.address, rival.address) if rival and is_unsure else (),
            targets=offered,
            evidence=tuple(evidence),
            traffic=Traffic(packets_to_victim=offers.messages),
        )
        is_crowded = len(self.known[role]) > MAX_SERVERS // 2
        key = ROGUE_SERVER, role if is_crowded else suspect.key
        return state_incident(now, description, key=key, hold=HOLD)


def _seniority(suspect: Server, rival: Server) -> str:
    if suspect.is_newer_than(rival):
        return f"the second was there {duration(suspect.first - rival.first)} before the first"
    return "neither is known from before, so either may be the rogue"
