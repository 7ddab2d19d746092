"""Decides from link messages which device has which address and name."""

from collections.abc import Callable

from nad_agent import HOUR, MINUTE, SECOND
from nad_agent.network.device import Device, segment_of
from nad_agent.network.table import ADDRESS_BYTES, Binding, DeviceTable, reuse_key
from nad_agent.streams.link_messages import (
    NO_IPV6,
    UNSPECIFIED,
    LinkId,
    LinkMessage,
    Sort,
    is_group,
)
from nad_agent.streams.link_repeats import MAX_HOLDERS
from nad_agent.tables.addresses import IPV4_PREFIX, is_ipv4
from nad_agent.tables.bounded import BoundedDict

HANDOVER_TIME = 10 * SECOND  # of an owner's silence, before a newcomer may have its address
ABSENCE = HOUR  # after which an address is free for anyone
SHORTEST_STAY = MINUTE  # at an address; a MAC address that moves on sooner speaks for others
LEASE_WAIT = 30 * SECOND  # from a request to its lease
MAX_ASKED_NAMES = 512
MAX_SEGMENTS = 16  # of one device, as of a router on a trunk
_LINK_LOCAL = IPV4_PREFIX + bytes([169, 254])


class Learner:
    """A MAC address is one device, with one IPv4 address. Those it speaks for go by address."""

    def __init__(self, table: DeviceTable, is_home: Callable[[bytes], bool]) -> None:
        self.table, self._is_home = table, is_home
        self.epoch = 0
        self._time = self._now = 0  # of the message at hand: steady, and since the epoch
        self._segment = 0
        self._holders: BoundedDict[tuple[LinkId, bytes], Device] = BoundedDict(MAX_HOLDERS)
        # By DHCP client, and when:
        self._asked_names: BoundedDict[int, tuple[bytes, int]] = BoundedDict(MAX_ASKED_NAMES)

    def learn(self, message: LinkMessage) -> Device | None:
        """Gives the device that the message shows to be there."""
        if message.holder_heard:
            address, heard = message.address, message.holder_heard
            holder = self.note_repeat(message.link, address, heard)
            if holder and address in holder.addresses:
                holder.addresses[address] = max(holder.addresses[address], heard + self.epoch)
        device = self._learn(message)
        if device and message.sort != Sort.LEASE:
            self._holders.renew((message.link, message.address), device)
        return device

    def note_repeat(self, link: LinkId, address: bytes, time: int) -> Device | None:
        """It was no message of its own, and shows the same device as the one that it repeats."""
        if device := self._holders.get((link, address)):
            device.last_seen = max(device.last_seen, time + self.epoch)
        return device

    def _learn(self, message: LinkMessage) -> Device | None:
        sort, mac, address = message.sort, message.mac, message.address
        self._time, self._now = message.time, message.time + self.epoch
        self._segment = segment_of(message.link[1], message.link[2])
        if is_group(mac):
            return None
        if sort <= Sort.ROUTER_ADVERTISEMENT:
            if address == NO_IPV6 and message.peer not in self.table.bindings.latest:
                address = message.peer  # it checks that nobody has the address that it takes
            if mac and address not in UNSPECIFIED:
                return self._seen(self._claimed(mac, address, sort), address, mac)
        elif sort == Sort.CONVERSATION and self._may_be_inside(mac, address):
            device = self._seen(self._conversed(mac, address), address, mac)
            if not device.is_real:
                self.table.prove(device)
            return device
        elif sort == Sort.LEASE and mac:
            self._leased(mac, address, message.name)
            server, sender = message.peer, message.sender
            if server not in UNSPECIFIED and not is_group(sender):
                return self._seen(self._conversed(sender, server), server, sender)
        elif sort == Sort.LEASE_REQUEST:
            self._asked_as(message)
        elif sort == Sort.OWN_NAME:
            self._announced_as(message)
        elif sort == Sort.FORWARDING and (router := self.table.by_mac.latest.get(mac)):
            router.is_shared = True
        return None

    def _may_be_inside(self, mac: int, address: bytes) -> bool:
        """Outside the home networks, only an IPv6 address of a known host that is no router."""
        if is_ipv4(address) or self._is_home(address):
            return True
        sender = self.table.by_mac.latest.get(mac)
        return sender is not None and not sender.is_shared

    def _seen(self, device: Device, address: bytes, mac: int) -> Device:
        device.last_seen, device.is_heard = self._now, True
        if address in device.addresses:
            device.addresses[address] = self._now
        if mac == device.mac:
            self._note_segment(device)
        return device

    def _note_segment(self, device: Device) -> None:
        if self._segment not in device.segments and len(device.segments) < MAX_SEGMENTS:
            device.segments += (self._segment,)

    def _key(self, address: bytes, mac: int, *, is_claim: bool = True) -> bytes:
        """Of the binding that is meant. Routers and mirrors show one host on several segments."""
        table, reused = self.table, reuse_key(address, self._segment)
        first, sender = table.bindings.latest.get(address), table.by_mac.latest.get(mac)
        if second := table.bindings.latest.get(reused):
            if first and not (_is_routed(first) or _is_routed(second)):
                return reused
            if first:  # one of the two MAC addresses has proved to be a router's
                table.remove((second if _is_routed(second) else first).device, self._time)
            if reused in table.bindings.latest:
                table.bind(address, second, self._time, self.epoch)
            return address
        if first and first.device is sender:
            return address
        if sender and address in sender.addresses:
            return table.key_of(address, sender)
        if not (first and first.mac and mac) or first.mac == mac or _is_routed(first):
            return address
        is_elsewhere = first.device.segments and self._segment not in first.device.segments
        is_forwarded = not is_claim and sender and (sender.is_shared or _ipv4_of(sender))
        return reused if is_elsewhere and not is_forwarded else address

    def _claimed(self, mac: int, address: bytes, sort: int) -> Device:
        table, key = self.table, self._key(address, mac)
        binding, claimant = table.bindings.latest.get(key), table.by_mac.latest.get(mac)
        if binding and binding.is_claimed and binding.mac == mac:
            return binding.device
        owner = binding.device if binding else None
        is_guess = claimant is not None and not claimant.is_on_link and claimant is not owner
        if claimant and is_guess and _ipv4_of(claimant) and is_ipv4(address):
            table.set_mac(claimant, 0, self._time)  # it was behind this router
            claimant = None
        if claimant is None:
            if owner and not owner.mac:
                claimant = owner
                table.set_mac(claimant, mac, self._time)
            else:
                claimant = self._add(mac, address)
        claimant.is_on_link = True
        if claimant is owner or (owner is None and not is_ipv4(address)):
            self._bind(key, claimant, mac)
        elif owner is None and not (sort == Sort.UNASKED_ANSWER and _ipv4_of(claimant)):
            return self._take_free_address(claimant, address, key)
        elif owner and self._has_left(owner, address, claimant):
            self._bind(key, claimant, mac)
        return claimant

    def _has_left(self, owner: Device, address: bytes, claimant: Device) -> bool:
        """A spoofer or a sleep proxy has an address of its own, and does not get this one."""
        silence = self._now - owner.addresses[address]
        if not is_ipv4(address):
            return silence > ABSENCE and not claimant.is_shared
        if own := _ipv4_of(claimant):
            return min(silence, self._now - claimant.addresses[own]) > ABSENCE
        is_persistent = claimant.is_real or self._now - claimant.first_seen >= SECOND
        is_trusted = is_persistent or not owner.is_real or silence > ABSENCE
        return not owner.mac or (silence > HANDOVER_TIME and is_trusted)

    def _take_free_address(self, claimant: Device, address: bytes, key: bytes) -> Device:
        """It has moved; or, if it goes back and forth or on and on, it speaks for others."""
        held, mac = _ipv4_of(claimant), claimant.mac
        held_key = self.table.key_of(held, claimant) if held else b""
        since_move = self._now - claimant.moved_at if claimant.former_address else ABSENCE
        if held and address == claimant.former_address and since_move < ABSENCE:
            claimant.is_shared = True
            self._bind(key, claimant, mac)
            self._add_by_address(held_key, mac)
            return claimant
        if held and since_move < SHORTEST_STAY and not claimant.is_shared:
            claimant.is_shared = True
            if claimant.former_address not in self.table.bindings.latest:
                self._bind(claimant.former_address, claimant, mac)
                self._add_by_address(held_key, mac)
        if held and claimant.is_shared:
            return self._add_by_address(key, mac)
        if held and not held.startswith(_LINK_LOCAL):
            claimant.former_address, claimant.moved_at = held, self._now
        self._bind(key, claimant, mac)
        return claimant

    def _conversed(self, mac: int, address: bytes) -> Device:
        table, key = self.table, self._key(address, mac, is_claim=False)
        binding, sender = table.bindings.latest.get(key), table.by_mac.latest.get(mac)
        if binding:
            owner = binding.device
            is_heir = sender and sender is not owner and sender.is_on_link and not sender.is_shared
            if sender and is_heir and self._has_left(owner, address, sender):
                self._bind(key, sender, mac)
                return sender
            return owner
        if sender is None:  # the MAC address is taken for its own, until it shows to be a router's
            sender = self._add(mac, address)
        elif sender.is_shared or (is_ipv4(address) and _ipv4_of(sender)):
            if not sender.is_on_link:
                sender.is_shared = True
            return self._add_by_address(key, 0)
        self._bind(key, sender, mac, is_claimed=False)
        return sender

    def _leased(self, mac: int, address: bytes, name: bytes) -> None:
        table, key = self.table, self._key(address, mac)
        device = table.by_mac.latest.get(mac) or self._add(mac, address)
        device.is_on_link, device.former_address = True, b""
        if table.bindings.latest.get(key) != (device, mac, True):
            self._bind(key, device, mac)
        asked, when = self._asked_names.pop(mac, (b"", 0))
        if asked and self._time - when <= LEASE_WAIT:
            self._name_by_dhcp(device, asked)
        elif not device.name:
            self._name_by_dhcp(device, name)
        device.last_seen = device.addresses[address] = self._now

    def _asked_as(self, request: LinkMessage) -> None:
        """Anyone can ask in another's name. To change a name takes its own frame, and a lease."""
        device = self.table.by_mac.latest.get(request.mac)
        if device and request.sender not in (0, request.mac):
            return
        if device and not device.name:  # a lease that is sent to it alone may go unseen
            self._name_by_dhcp(device, request.name)
        elif device or request.name:
            self._asked_names[request.mac] = request.name, self._time

    def _add(self, mac: int, address: bytes) -> Device:
        device = self.table.add(mac, address, self._time, self.epoch)
        self._name_by_dhcp(device, self._asked_names.pop(mac, (b"", 0))[0])
        return device

    def _name_by_dhcp(self, device: Device, name: bytes) -> None:
        if text := _text(name):
            device.is_named_by_dhcp = True
            self.table.set_name(device, text, self._time)

    def _announced_as(self, message: LinkMessage) -> None:
        address, sender = message.address, message.sender
        binding = self.table.bindings.latest.get(self._key(address, sender, is_claim=False))
        if binding is None and not is_group(sender):
            device = self._seen(self._conversed(sender, address), address, sender)
        elif binding and sender in (0, binding.mac or sender):
            device = binding.device
        else:
            return
        if not device.is_named_by_dhcp and (text := _text(message.name)):
            self.table.set_name(device, text, self._time)

    def _add_by_address(self, key: bytes, speaker: int) -> Device:
        address = key[:ADDRESS_BYTES]
        device = self._add(0, address)
        self._bind(key, device, speaker, is_claimed=bool(speaker))
        return self._seen(device, address, speaker)

    def _bind(self, key: bytes, device: Device, mac: int, *, is_claimed: bool = True) -> None:
        segment = int.from_bytes(key[ADDRESS_BYTES:]) if key[ADDRESS_BYTES:] else self._segment
        if segment not in device.segments:
            device.segments = (*device.segments[: MAX_SEGMENTS - 1], segment)
        self.table.bind(key, Binding(device, mac, is_claimed), self._time, self.epoch)


def _ipv4_of(device: Device) -> bytes | None:
    return next(filter(is_ipv4, device.addresses), None)


def _is_routed(binding: Binding) -> bool:
    """The address was only ever seen through a router."""
    return not binding.is_claimed and (binding.device.is_shared or not binding.device.mac)


def _text(name: bytes) -> str:
    """Without what could steer a terminal or reorder a line. Outputs still escape it."""
    text = name.partition(b"\0")[0].decode(errors="replace")
    return "".join(letter if letter.isprintable() else "\ufffd" for letter in text).strip()
