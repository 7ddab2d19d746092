"""Forged answers: to DNS questions, to local questions for names, and to address checks."""

from dataclasses import dataclass, field

from nad_agent import MINUTE, SECOND
from nad_agent.detectors.lan.spoofing import Spoofing
from nad_agent.detectors.lan.stations import Stations
from nad_agent.detectors.lan.wording import MOST_NAMED, on_link, some_named
from nad_agent.incidents.alert import MAX_LISTED, Severity, Traffic
from nad_agent.incidents.finding import Finding
from nad_agent.incidents.incident import QUIET_TIME
from nad_agent.incidents.site import Site
from nad_agent.incidents.statements import Statement, state_incident
from nad_agent.incidents.wording import counted
from nad_agent.kinds import SPOOFING
from nad_agent.streams.link_messages import NO_IPV4, NO_IPV6, UNSPECIFIED, LinkId, LinkMessage
from nad_agent.streams.lookups import zone_text
from nad_agent.tables.addresses import is_ipv4, mac_text, unpacked
from nad_agent.tables.bounded import BoundedDict

WINDOW = 30 * MINUTE  # within which answers add up
LEAST_NAMES = 5  # at one address; a file server or a cluster has an alias or three
LEAST_MDNS_NAMES = 8  # a home server may publish an alias for each of its services
LEAST_CHECKS = 3  # Linux tries four random addresses, and a true duplicate is one
CHECK_TIME = 3 * SECOND  # for which a host waits for an objection
MAX_ANSWERERS, MAX_CHECKS = 1024, 1024
MDNS_PORT = 5353
_PROTOCOLS = {53: "DNS", 137: "NBT-NS", MDNS_PORT: "mDNS", 5355: "LLMNR"}
_UUID_HYPHENS = 4  # browsers hide their address behind a random name for each call


@dataclass(slots=True)
class Answers:
    """Those of one sender that add up to an attack."""

    first: int
    sender: int  # 0 if it is unknown
    last: int = 0
    count: int = 0
    is_reported: bool = False
    subjects: BoundedDict[bytes, int] = field(default_factory=lambda: BoundedDict(MAX_LISTED))
    told: BoundedDict[bytes, None] = field(default_factory=lambda: BoundedDict(MAX_LISTED))
    ports: dict[int, None] = field(default_factory=dict)


class ForgedAnswers:
    def __init__(self, stations: Stations, spoofing: Spoofing, site: Site) -> None:
        self._stations, self._spoofing, self._site = stations, spoofing, site
        self._answers: BoundedDict[object, Answers] = BoundedDict(MAX_ANSWERERS)
        self._checks: BoundedDict[tuple[LinkId, bytes], LinkMessage] = BoundedDict(MAX_CHECKS)

    def judge_second_answer(self, message: LinkMessage) -> Finding[Statement]:
        if self._spoofing.is_forger(message.mac, message.time):  # so the question went to it
            message = message.but(sender=message.mac, mac=message.sender, address=NO_IPV4)
        name = message.name.lower()
        answers = self._add(message.sender, message, name)
        given = "one" if message.address in UNSPECIFIED else unpacked(message.address)
        who = mac_text(message.sender) or "a sender on the path"
        evidence = (
            f"one DNS question for {zone_text(name)} got two answers; {who} gave {given}",
            f"the other answer came from {mac_text(message.mac) or 'the same direction'}",
        )
        return self._report(message, answers, "forged DNS answers", evidence)

    def judge_name(self, message: LinkMessage) -> Finding[Statement] | None:
        """A reflector, a sleep proxy or a WINS server gives each name an address of its own."""
        if message.name.count(b"-") == _UUID_HYPHENS and message.port == MDNS_PORT:
            return None
        answers = self._add(
            (message.sender, message.address), message, message.name.lower().strip()
        )
        least = LEAST_MDNS_NAMES if [*answers.ports] == [MDNS_PORT] else LEAST_NAMES
        if len(answers.subjects) < least and not answers.is_reported:
            return None
        names = ", ".join(map(zone_text, [*answers.subjects][:MOST_NAMED]))
        protocols = " and ".join(_PROTOCOLS[port] for port in answers.ports)
        evidence = (
            f"{mac_text(message.sender)} answers questions for {len(answers.subjects)} names "
            f"with {unpacked(message.address)}, in {protocols}",
            f"among them are {names}",
        )
        return self._report(message, answers, "forged name answers", evidence)

    def note_check(self, message: LinkMessage) -> None:
        """A host asks whether the IPv6 address that it takes is free (RFC 4862, 5.4)."""
        self._checks.renew((message.link, message.peer), message)

    def judge_objection(self, message: LinkMessage) -> Finding[Statement] | None:
        check = self._checks.get((message.link, message.address))
        if not check or message.time - check.time > CHECK_TIME or check.sender == message.sender:
            return None
        if self._spoofing.has_claimed(message, before=check.time):
            return None  # a true duplicate, or a proxy that the host has just come back from
        answers = self._add(message.link, message, message.address)
        if len(answers.subjects) < LEAST_CHECKS and not answers.is_reported:
            return None
        if answers.sender != message.sender and not answers.is_reported:
            answers.sender = 0
        who = f"{mac_text(answers.sender)} claims" if answers.sender else "made-up senders claim"
        evidence = (
            f"{who} each IPv6 address that a host checks before use, so that it gets none",
            f"they include {some_named(self._site.devices, answers.subjects, message.time)}",
            f"the latest host to be refused is {mac_text(check.sender)}",
        )
        return self._report(message.but(peer=message.address), answers, "address denial", evidence)

    def _add(self, key: object, message: LinkMessage, subject: bytes) -> Answers:
        now, answers = message.time, self._answers.get(key)
        if not answers or now - answers.last > (QUIET_TIME if answers.is_reported else WINDOW):
            answers = Answers(now, message.sender)
        answers.last, answers.ports[message.port] = now, None
        answers.count += message.total
        answers.subjects.renew(subject, now)
        answers.subjects.expire(lambda time: now - time > WINDOW)
        return self._answers.renew(key, answers)

    def _report(
        self, message: LinkMessage, answers: Answers, title: str, evidence: tuple[str, ...]
    ) -> Finding[Statement]:
        answers.is_reported, answers.told[message.peer] = True, None
        sender, unknown = answers.sender, NO_IPV4 if is_ipv4(message.peer) else NO_IPV6
        expression = "icmp6 and (ip6[40] = 135 or ip6[40] = 136)"
        description = on_link(message.but(address=unknown), expression)(
            kind=SPOOFING,
            title=title,
            severity=Severity.HIGH if sender else Severity.MEDIUM,
            first_seen=answers.first,
            source=self._stations.of(sender).own(unknown) if sender else unknown,
            destination=next(iter(answers.told)),
            source_mac=sender,
            targets=tuple(answers.told),
            evidence=(*evidence, counted(answers.count, "forged answer")),
            traffic=Traffic(packets_to_victim=answers.count),
        )
        key = SPOOFING, sender
        return state_incident(message.time, description, key=(*key, title), part_of=(key,))
