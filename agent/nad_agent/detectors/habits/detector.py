"""Turns the activity of devices into incidents of the kinds `beacon`, `upload` and `anomaly`."""

import weakref
from collections.abc import Iterable
from functools import partial
from itertools import count, takewhile
from typing import Any

import numpy as np

from nad_agent import DAY, HOUR, MINUTE, SECOND
from nad_agent.detectors.habits import evidence
from nad_agent.detectors.habits.cases import JOINING_TIME, Case, CaseIncident, larger_incidents
from nad_agent.detectors.habits.channels import Channels
from nad_agent.detectors.habits.clients import Clients
from nad_agent.detectors.habits.judge import Behaviour, Excuse, Judge, Subject
from nad_agent.detectors.habits.leads import find_leads
from nad_agent.detectors.habits.memory import NONE, HabitsState, Memory
from nad_agent.detectors.habits.past import Past
from nad_agent.detectors.habits.profiles import SETTLING_SECONDS
from nad_agent.detectors.protocol import Detector, StateFormat
from nad_agent.incidents.finding import Finding
from nad_agent.incidents.lead import Lead
from nad_agent.incidents.site import Site
from nad_agent.incidents.statements import group_statements, state_incident
from nad_agent.incidents.tracker import Placement, Tracker
from nad_agent.incidents.wording import counted
from nad_agent.meter.lookups import RESOLUTIONS
from nad_agent.meter.records import UDP, Records, copied, unpacked
from nad_agent.meter.resumptions import RESUMPTIONS
from nad_agent.meter.streams import ACTIVITY, Batch, Stream
from nad_agent.summary import Summary

# For this long after its first report, a stranger that is met again is reported again: after a
# restart, or after its incident has ended. A weekly routine is thus reported once.
REPEAT_TIME = 6 * DAY
LEARNERS_NAMED = 8


class HabitsDetector(Detector):
    streams = (ACTIVITY, RESUMPTIONS, RESOLUTIONS)
    state_format = StateFormat("habits", {1: HabitsState})

    def __init__(self, site: Site) -> None:
        self.site = site
        self._memory = Memory()
        self._profiles, self._judge = self._memory.profiles, Judge(self._memory)
        me, cls = weakref.proxy(self), HabitsDetector  # with no cycle, the tables are freed at once
        self._clients = Clients(partial(cls._identify, me))
        reviews = partial(cls._review_channel, me), partial(cls._review_swarm, me)
        self._channels = Channels(self._profiles, self._clients, *reviews)
        self._home: object = None
        self._hour_end = HOUR
        self._waiting: dict[str, Records] = {}
        self._cases: dict[int, list[Case]] = {}  # the open ones, by device
        self._case_numbers = count()
        self._findings: list[Finding[Any]] = []
        self._blamed: dict[bytes, int] = {}  # as `Site.suspects`, for this detector and this hour

    def observe(self, batch: Batch) -> list[Finding[Any]]:
        if self._home is not self.site.policy.home_networks:
            self._home = self.site.policy.home_networks
            self._clients.set_home(self._home)
        if batch.now > self._hour_end:
            self._close_hour()
        self._findings = []
        others = self._ready(batch, RESUMPTIONS), self._ready(batch, RESOLUTIONS)
        self._channels.observe(batch.now, batch.of(ACTIVITY), *others)
        return self._findings

    def group(self, finding: Finding[Any], tracker: Tracker) -> Placement | None:
        placement = group_statements(finding, tracker)
        if placement is None or isinstance(placement.incident, CaseIncident):
            return placement
        incident = CaseIncident(finding.details.key, finding.details.description, self._channels)
        incident.deadline = placement.incident.deadline
        return Placement(incident, placement.keys)

    def leads(self) -> Iterable[Lead]:
        return find_leads(self._channels.used_rows, self.site, self._channels.now)

    def learning(self) -> str | None:
        devices, clock = self._memory.devices, self._profiles.clock(self._channels.now)
        is_present = devices["is_inside"] & (devices["last"] + SETTLING_SECONDS > clock)
        learners = [
            devices[number]
            for number in np.flatnonzero(is_present).tolist()
            if not self._profiles.is_settled(number, self._channels.now)
        ]
        words = []
        for profile in learners[:LEARNERS_NAMED]:
            address = evidence.address_bytes(profile["address"])
            name = self.site.devices.name_at(address, self._channels.now) or unpacked(address)
            hours = max(1, round((int(profile["first"]) + SETTLING_SECONDS - clock) / 3600))
            words.append(f"{name} ({hours} h more)")
        if len(learners) > LEARNERS_NAMED:
            words.append("and others")
        return (
            f"the habits of {counted(len(learners), 'device')}: {', '.join(words)}"
            if words
            else None
        )

    def add_counts(self, summary: Summary) -> None:
        shed = {
            "habits_channels": self._channels.shed,
            "habits_flows_without_profile": self._clients.shed,
            "habits_profile_entries": self._profiles.shed + self._memory.forgotten,
        }
        summary.shed.update({name: number for name, number in shed.items() if number})

    def export_state(self) -> HabitsState | None:
        return self._memory.export(self._channels.now)

    def restore_state(self, state: HabitsState) -> None:
        self._memory.restore(state)

    def _ready(self, batch: Batch, stream: Stream) -> Records:
        """Records dated at the batch's very end wait, as activity of that time may still come."""
        records = batch.of(stream)
        if (waiting := self._waiting.pop(stream.name, None)) is not None:
            records = np.frombuffer(waiting.tobytes() + records.tobytes(), records.dtype)
        if len(records) and records["time"][-1] >= batch.now:
            ready = np.searchsorted(records["time"], batch.now)
            records, self._waiting[stream.name] = records[:ready], copied(records[ready:])
        return records

    def _close_hour(self) -> None:
        end, self._hour_end = self._hour_end, self._hour_end + HOUR
        lately = takewhile(lambda each: each[1] > end - HOUR, reversed(self.site.suspects.items()))
        devices = [
            self.site.devices.device_at(address, end)
            for address, time in lately
            if self._blamed.get(address) != time
        ]
        numbers = {self._memory.numbers.get(device.id, NONE) for device in devices if device}
        self._blamed.clear()
        self._channels.close_hour(end)
        device_count = len(self._memory.numbers)
        if self._memory.close_hour(end, numbers - {NONE}):
            self._channels.follow_pruning()
        if len(self._memory.numbers) < device_count:
            self._clients.forget_all()
        for device in list(self._cases):
            for case in self._open_cases(device, end):
                case.refresh()
            if not (self._cases[device] and self._memory.devices["is_used"][device]):
                del self._cases[device]

    def _identify(self, address: bytes, now: int) -> tuple[int, int]:
        """The number of the address's profile, and for how long that may be taken to hold."""
        if device := self.site.devices.device_at(address, now):
            return self._memory.number_of(device.id, True, now), HOUR
        # It may be a device that has yet to be heard from.
        return self._memory.number_of(f"outsider {address.hex()}", False, now), 5 * MINUTE

    def _review_channel(self, slot: int, now: int) -> None:
        row = self._channels.rows[slot : slot + 1]
        channel = row[0]
        device, is_growing = (
            int(channel["device"]),
            channel["upload_sent"] >= channel["next_review_sent"],
        )
        if is_growing:
            channel["next_review_sent"] = int(channel["upload_sent"]) * 5 // 4
        channel["next_review"] = now + min(HOUR, max(MINUTE, (now - channel["spell_start"]) // 24))
        if self.site.devices.device_at(evidence.address_bytes(channel["path"]["peer"]), now):
            return  # it is inside, under a global IPv6 address
        joined = [case for case in self._open_cases(device, now) if case.has(channel)]
        for case in joined:
            if case.behaviour is not Behaviour.UPLOAD or case.has_grown(channel):
                self._report(case, slot, now)
        entry = self._memory.known[channel["known"]] if channel["known"] != NONE else None
        if any(case.behaviour is Behaviour.UPLOAD for case in joined) or (
            entry is not None and entry["had_upload"]
        ):
            return
        subject = Subject(row, self._memory.past(device, int(channel["spell_start"])), now)
        if is_growing and self._judge.is_upload(subject):
            self._open(Behaviour.UPLOAD, slot, subject)
        elif not joined and self._may_repeat(0 if entry is None else int(entry["reported"]), now):
            self._act_on(self._judge.of_contacts(subject), slot, subject)

    def _act_on(self, verdict: Behaviour | Excuse | None, slot: int, subject: Subject) -> None:
        channel, now = subject.row[0], subject.now
        swarm = self._profiles.swarm_rows[channel["device"]]
        if isinstance(verdict, Behaviour):
            is_in_swarm = swarm["is_reported"] and now - swarm["last"] < HOUR
            if not (is_in_swarm and channel["path"]["protocol"] == UDP):
                self._open(verdict, slot, subject)
        elif verdict is Excuse.FOR_NOW:
            channel["excused_at"], channel["excused_contacts"] = now, channel["spell_contacts"]
        elif verdict is Excuse.FOR_GOOD and channel["known"] != NONE:
            self._memory.known["is_accepted"][channel["known"]] = True
            channel["is_stranger"] = False
        elif verdict is Excuse.NEVER_JUDGED:
            channel["next_review"] = now + max(10 * MINUTE, now - channel["spell_start"])

    def _open(self, behaviour: Behaviour, slot: int, subject: Subject) -> None:
        channel, now = subject.row[0], subject.now
        device, is_upload = int(channel["device"]), behaviour is Behaviour.UPLOAD
        channel["is_reported"] = True
        if channel["known"] != NONE:
            entry = self._memory.known[channel["known"]]
            entry["had_upload"] |= is_upload
            entry["reported"] = entry["reported"] or self._profiles.clock(now)
        if is_upload:
            profile = self._memory.devices[device]
            profile["hour_sent"] -= min(profile["hour_sent"], channel["upload_sent"])
        fitting = (
            case
            for case in self._open_cases(device, now)
            if case.behaviour is not Behaviour.SWARM
            and (case.behaviour is Behaviour.UPLOAD) == is_upload
            and now - case.joined_at < JOINING_TIME
        )
        case = next(fitting, None) or self._new_case(device, behaviour, subject.past)
        case.novelty = case.novelty or evidence.novelty_text(channel, subject.past)
        self._report(case, slot, now)

    def _review_swarm(self, device: int, now: int) -> None:
        swarm, profile = self._profiles.swarm_rows[device], self._memory.devices[device]
        clock = self._profiles.clock(now)
        if not swarm["is_reported"]:
            past = self._memory.past(device, int(swarm["first"]))
            if not self._judge.is_swarm(swarm, past, now):
                swarm["next_review"] = now + min(HOUR, max(2 * MINUTE, (now - swarm["first"]) // 8))
                return
            swarm["is_reported"] = True
            self._memory.disown_swarm(device, int(swarm["first"]))
            if not profile["swarm_last"] or (clock - int(profile["swarm_last"])) * SECOND > 8 * DAY:
                profile["swarm_reported"] = clock
        profile["swarm_last"], swarm["next_review"] = clock, now + 10 * MINUTE
        cases = [
            case for case in self._open_cases(device, now) if case.behaviour is Behaviour.SWARM
        ]
        if not cases and self._may_repeat(int(profile["swarm_reported"]), now):
            past = self._memory.past(device, int(swarm["first"]))
            cases = [self._new_case(device, Behaviour.SWARM, past)]
        for case in cases:
            self._report(case, device, now)

    def _may_repeat(self, reported: int, now: int) -> bool:
        return not reported or (self._profiles.clock(now) - reported) * SECOND < REPEAT_TIME

    def _open_cases(self, device: int, now: int) -> list[Case]:
        if device in self._cases:
            self._cases[device] = [case for case in self._cases[device] if case.deadline > now]
        return self._cases.get(device, [])

    def _new_case(self, device: int, behaviour: Behaviour, past: Past) -> Case:
        is_swarm = behaviour is Behaviour.SWARM
        table = self._profiles.swarm_rows if is_swarm else self._channels.rows
        case = Case(behaviour, past, table, next(self._case_numbers))
        self._cases.setdefault(device, []).append(case)
        return case

    def _report(self, case: Case, slot: int, now: int) -> None:
        case.note(slot, now)
        facts = case.describe()
        finding = state_incident(
            now, facts, key=case, hold=case.hold, part_of=larger_incidents(facts)
        )
        self._findings.append(finding)
        self._blamed[facts.source] = now
