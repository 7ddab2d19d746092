"""ARP and neighbour-discovery spoofing: one incident for all that one sender forges."""

from collections.abc import Iterator

from nad_agent import DAY, HOUR
from nad_agent.detectors.lan.claims import (
    AIMED_ROUNDS,
    MAX_CLAIMANTS,
    RECENT,
    SETTLING_TIME,
    Claimant,
    Claims,
    Dispute,
)
from nad_agent.detectors.lan.forgery import Forgery, Taken
from nad_agent.detectors.lan.stations import Station, Stations
from nad_agent.incidents.finding import Finding
from nad_agent.incidents.incident import QUIET_TIME, Description
from nad_agent.incidents.lead import Lead
from nad_agent.incidents.site import Site
from nad_agent.incidents.statements import Statement, state_incident
from nad_agent.kinds import SPOOFING
from nad_agent.streams.link_messages import UNSPECIFIED, Given, LinkId, LinkMessage, Sort
from nad_agent.tables.addresses import is_ipv4
from nad_agent.tables.bounded import BoundedDict

MAX_FORGERS = 16  # with an incident each; further ones share one, as made-up senders do
LEAD_SCORE = 0.6
OWN_CLAIMANTS = 3  # of a crowd, from one sender, which is then known not to be made up
MAX_NEW, MAX_RECURRING = 2048, 8192  # addresses; those claimed once push out only each other
FIRST_CLAIMED = 2  # addresses kept for a station: one of them differs from any that it forges
MEMORY = 7 * DAY

LinkAddress = tuple[LinkId, bytes]  # an address on a link


class Spoofing:
    def __init__(self, stations: Stations, site: Site) -> None:
        self._stations, self._site, self._devices = stations, site, site.devices
        self.new_claims: BoundedDict[LinkAddress, Claims] = BoundedDict(MAX_NEW)
        self._claims: dict[LinkAddress, Claims] = {}
        self._forgeries: dict[int, Forgery] = {}  # by sender
        self._unproven: BoundedDict[int, tuple[Forgery, Description, int]]  # with the epoch
        self._unproven = BoundedDict(MAX_FORGERS)

    def _claims_on(self, place: LinkAddress) -> Claims | None:
        return self._claims.get(place) or self.new_claims.get(place)

    def _entry(self, place: LinkAddress) -> Claims:
        if place in self.new_claims and len(self._claims) < MAX_RECURRING:
            self._claims[place] = self.new_claims.pop(place)
        return self._claims_on(place) or self.new_claims.renew(place, Claims())

    def expire(self, now: int) -> None:
        for place in [at for at, each in self._claims.items() if now - each.last > MEMORY]:
            del self._claims[place]
        self.new_claims.expire(lambda claims: now - claims.last > MEMORY)

    def note_lease(self, message: LinkMessage) -> None:
        for router in message.given(Given.ROUTER)[:1]:
            gateway = self._entry((message.link, router))
            gateway.is_gateway, gateway.last = True, message.time
        if message.sort == Sort.LEASE:
            claims = self._claims_on((message.link, message.address))
            if claims and not claims.is_gateway:
                claims.leave_to(message.mac)
            if station := self._stations.get(message.mac):
                station.own_ipv4, station.claimed = message.address, []

    def note_holder(self, message: LinkMessage) -> None:
        """It was there until then, in repeats that were not passed on."""
        holder, claims = message.holder, self._claims_on((message.link, message.address))
        for each in self._stations.get(holder), claims and claims.claimants.get((holder, holder)):
            if each:
                each.last = max(each.last, message.holder_heard)

    def note_conversation(self, message: LinkMessage, station: Station) -> None:
        """Traffic shows that an owner is still there, and which address is a station's own."""
        sender, address = message.sender, message.address
        claims = self._claims_on((message.link, address))
        if claims and claims.claimants:
            if claimant := claims.claimants.get((sender, sender)):
                claimant.last = message.time
        elif station.own(address) in UNSPECIFIED:
            is_borrowed = self._devices.is_borrowed(address, sender, message.time)
            if sender and not station.forwarded and not is_borrowed:
                station.set_own(address)

    def judge(self, message: LinkMessage, station: Station) -> Finding[Statement] | None:
        now, address = message.time, message.address
        claims = self._entry((message.link, address))
        claims.last = now
        if message.packed_settings and message.given(Given.ROUTER):
            claims.is_gateway = True
        if not claims.claimants:
            self._recall_owner(claims, message)
        forgery = self._forgery_of(message.sender, now) if self._forgeries else None
        if message.sender != message.mac:
            is_taken = forgery is not None and address in forgery.taken
            if _gives_back(claims, message, station) and not is_taken:
                message = message.but(mac=message.sender, total=0)  # one more of its rounds
            elif is_taken or (message.mac, message.mac) in claims.claimants:
                return None
        claimant = claims.note(message)
        if (
            len(station.claimed) < FIRST_CLAIMED
            and address not in station.claimed
            and is_ipv4(address)
        ):
            station.claimed.append(address)
        if len(claims.claimants) > 1:
            if not forgery and now - claims.held_since > SETTLING_TIME:
                claims.leave_to(message.mac)
            if claims.rivals_of(claimant):
                return self._judge_dispute(message, claims, claimant, forgery)
        if address == station.own(address):
            station.set_own(address)
            return None
        if message.sort == Sort.UNASKED_ANSWER:
            return self._judge_ownerless(message, claims, claimant, forgery)
        is_open_question = message.sort == Sort.QUESTION and not message.is_unicast
        is_first = station.own(address) in UNSPECIFIED and message.sort != Sort.QUESTION
        if (is_open_question or is_first) and not (forgery and address in forgery.taken):
            station.set_own(address)
        return None

    def leads(self) -> Iterator[Lead]:
        for forgery, facts, epoch in self._unproven.values():
            if forgery.forger not in self._forgeries:
                yield facts.as_lead(epoch, LEAD_SCORE, "no other owner of the address was heard")

    def has_claimed(self, message: LinkMessage, before: int) -> bool:
        claims = self._claims_on((message.link, message.address))
        claimant = claims.claimants.get((message.sender, message.mac)) if claims else None
        is_bound = self._devices.is_claimed_by(message.address, message.mac, before)
        return is_bound or (claimant is not None and claimant.first < before)

    def is_forger(self, mac: int, now: int) -> bool:
        return bool(mac and self._forgery_of(mac, now))

    def _forgery_of(self, sender: int, now: int) -> Forgery | None:
        forgery = self._forgeries.get(sender)
        return forgery if forgery and now - forgery.latest.time <= QUIET_TIME else None

    def _recall_owner(self, claims: Claims, message: LinkMessage) -> None:
        """The device table remembers over a restart, and knows owners by their traffic."""
        binding = self._devices.bindings.at(message.address, message.time)
        if binding and (mac := binding.mac) not in (0, message.mac, message.sender):
            before = message.time - RECENT
            claims.claimants[mac, mac] = Claimant(mac, mac, first=before, last=before)

    def _judge_dispute(
        self, message: LinkMessage, claims: Claims, claimant: Claimant, forgery: Forgery | None
    ) -> Finding[Statement] | None:
        now, address, rivals = message.time, message.address, claims.rivals_of(claimant)
        owner = next((rival for rival in rivals if not self._has_forged(rival, message)), None)
        if owner is None:
            return None
        dispute = Dispute(address, claims, claimant, owner, self._stations, now)
        # A frame that bears the owner's MAC address as its sender is forged throughout.
        forger = message.mac if message.sender == owner.sender else message.sender
        is_more = forgery and (address in forgery.taken or message.sort == Sort.UNASKED_ANSWER)
        if claims.is_crowded(now):
            if claimant is next(iter(claims.claimants.values())):
                return None
            if sum(rival.sender == message.sender for rival in rivals) < OWN_CLAIMANTS:
                forger = 0
        elif not is_more and dispute.is_the_wrong_way_round:
            return self._judge_earlier_claims(
                Dispute(address, claims, owner, claimant, self._stations, now)
            )
        elif not is_more and (not dispute.is_forged() or self._is_one_machine(message, owner)):
            return None
        return self._report(message, claimant, forger, Taken(owner.mac, dispute.is_gateway))

    def _judge_earlier_claims(self, dispute: Dispute) -> Finding[Statement] | None:
        """The owner speaks only now, as when the poisoning was under way at the start."""
        suspect, taken = dispute.claimant, Taken(dispute.owner.mac, dispute.is_gateway)
        has_own = self._stations.of(suspect.sender).has_other_address(dispute.address)
        is_aimed = suspect.aimed_rounds(dispute.now) >= AIMED_ROUNDS
        if not (suspect.latest and has_own and is_aimed and dispute.is_forged()):
            return None
        return self._report(suspect.latest.but(time=dispute.now), suspect, suspect.sender, taken)

    def _judge_ownerless(
        self, message: LinkMessage, claims: Claims, claimant: Claimant, forgery: Forgery | None
    ) -> Finding[Statement] | None:
        """Test rigs stand in for absent hosts this way, so without a further sign it is a lead."""
        now, sender = message.time, message.sender
        station, taken = self._stations.of(sender), Taken(0, claims.is_gateway)
        is_suspect = forgery or claimant.keeps_telling_one_host(now)
        if not (is_suspect and station.has_other_address(message.address)):
            return None
        is_relaying = station.routes and station.forwards_since > claimant.run_start
        if forgery or claims.is_gateway or is_relaying or now - station.swept_at < HOUR:
            return self._report(message, claimant, sender, taken)
        earlier = self._unproven.pop(sender, None)
        unproven = earlier[0] if earlier else Forgery(sender, claimant.run_start, message)
        unproven.add(message, claimant, taken, self._stations.of(message.receiver))
        facts = unproven.describe(station, self._devices)
        self._unproven[sender] = unproven, facts, self._site.epoch
        return None

    def _has_forged(self, claimant: Claimant, message: LinkMessage) -> bool:
        forgery = self._forgery_of(claimant.sender, message.time)
        return bool(forgery and message.address in forgery.taken)

    def _is_one_machine(self, message: LinkMessage, owner: Claimant) -> bool:
        """Linux speaks on each of its interfaces for the addresses of all the others."""
        own = self._stations.of(message.sender).own(message.address)
        claims = self._claims_on((message.link, own))
        is_mutual = bool(claims and (owner.sender, owner.mac) in claims.claimants)
        return is_mutual and own != message.address and message.sort <= Sort.ANSWER

    def _report(
        self, message: LinkMessage, claimant: Claimant, forger: int, taken: Taken
    ) -> Finding[Statement]:
        now, address = message.time, message.address
        if not self._forgery_of(forger, now):
            ongoing = (self._forgery_of(mac, now) for mac in self._forgeries)
            self._forgeries = {each.forger: each for each in ongoing if each}
            forger = forger if len(self._forgeries) < MAX_FORGERS else 0
        forgery = self._forgeries.get(forger) or Forgery(forger, claimant.run_start, message)
        if (lead := self._unproven.pop(forger, None)) and now - lead[0].latest.time <= RECENT:
            forgery.messages += lead[0].messages
        self._forgeries[forger] = forgery
        forgery.add(message, claimant, taken, self._stations.of(message.receiver))
        station = self._stations.of(forger) if forger else Station()
        station.disown(address)
        return state_incident(now, forgery.describe(station, self._devices), key=(SPOOFING, forger))


def _gives_back(claims: Claims, message: LinkMessage, station: Station) -> bool:
    """A tool that is stopped tells its victims the owner's MAC address again, which is noted."""
    now, own = message.time, claims.claimants.get((message.sender, message.sender))
    if own is None or len(claims.claimants) >= MAX_CLAIMANTS or station.serves:
        return False
    is_borrowed = station.has_other_address(message.address) and not station.routes
    if not (
        own.rounds(now) > 1
        or own.aimed_rounds(now)
        or (is_borrowed and now - own.first < SETTLING_TIME)
    ):
        return False
    mac = message.mac
    claims.claimants.setdefault((mac, mac), Claimant(mac, mac, own.first - RECENT, now))
    return True
