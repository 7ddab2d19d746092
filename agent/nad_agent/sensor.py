"""The core that replay and live capture both drive: frames in; flows and alerts out.

It reads no clock, and no file but the models. The same packets give the same events.
"""

import weakref
from collections.abc import Callable, Collection, Sequence
from functools import partial
from heapq import merge
from ipaddress import ip_address
from itertools import islice, repeat
from pkgutil import resolve_name
from typing import Protocol

from nad_agent.capture.frames import Frames
from nad_agent.detectors import detector_names, listings_for
from nad_agent.detectors.contact_keeper import ContactKeeper
from nad_agent.detectors.inventory import Inventory
from nad_agent.detectors.protocol import Detector
from nad_agent.flows.meter import Meter
from nad_agent.flows.records import Records
from nad_agent.flows.streams import Batch, Stream
from nad_agent.incidents.alert import Alert
from nad_agent.incidents.lead import Lead
from nad_agent.incidents.site import Site
from nad_agent.incidents.tracker import Tracker
from nad_agent.network.owners import Owners
from nad_agent.notices import Notice
from nad_agent.policy import Policy
from nad_agent.settings import OwnTraffic, SensorSettings
from nad_agent.summary import Summary
from nad_agent.tables.addresses import as_number
from nad_agent.worker import Worker

MAX_LEADS = 50


class Tap(Protocol):
    """Reads streams beside the detectors, and after them."""

    @property
    def streams(self) -> Collection[Stream]: ...

    def observe(self, batch: Batch) -> None: ...


class Sensor:
    """`feed` and `tick` may leave work to the worker. `flush` and `finish` wait for all of it.

    In between, touch nothing else of the sensor, nor anything that its callbacks do.
    """

    def __init__(  # noqa: PLR0913
        self,
        settings: SensorSettings,
        on_alert: Callable[[Alert], None],
        on_flows: Callable[[Records], None] | None = None,
        on_notice: Callable[[Notice], None] = lambda _: None,
        taps: Sequence[Tap] = (),
        *,
        worker: Worker | None = None,
    ) -> None:
        self._worker = worker = worker or Worker(has_thread=False)
        self.site = Site(settings.policy, on_notice)
        self.tracker = Tracker(self.site, on_alert)
        self.detectors: list[Detector] = []  # those that are on, in the order that they observe
        self._made: dict[str, Detector] = {}  # one that a reload turns off keeps what it learned
        self._inventory: Inventory | None = None
        self._taps = taps
        # With no cycle, the tables are freed as soon as the sensor is dropped.
        observe = partial(Sensor._observe, weakref.proxy(self))
        self._meter = Meter(
            settings.max_flows,
            on_flows and (lambda flows: worker.submit(partial(on_flows, flows), flows.nbytes)),
            lambda batch: worker.submit(partial(observe, batch), batch.size),
        )
        self.reconfigure(settings)

    def reconfigure(self, settings: SensorSettings) -> None:
        """Load the models anew, keeping flows and incidents. On `UsageError` nothing changes."""
        names = detector_names() if settings.detectors is None else settings.detectors
        locations = [listing.location for listing in listings_for(names)]
        owners = Owners(settings.owners) if settings.owners else None
        self.flush()
        for location in locations:
            if location not in self._made:
                self._made[location] = resolve_name(location)(self.site)
            self._made[location].configure(settings)
        self.detectors = [self._made[location] for location in locations]
        self.site.owners = owners
        if self.detectors:
            self._inventory = self._made["inventory"] = self._inventory or Inventory(self.site)
            self._inventory.configure(settings)
            keeper = self._made.setdefault("contacts", ContactKeeper(self.site))
            keeper.configure(settings)
            self.detectors[:0] = self._inventory, keeper
        self.site.contacts.set_watchers(
            watcher for detector in self.detectors for watcher in detector.watchers
        )
        wanted = [stream for detector in self.detectors for stream in detector.streams]
        wanted += [stream for tap in self._taps for stream in tap.streams]
        wanted.sort(key=lambda stream: bool(stream.reader))  # of one name, the last counts
        self._meter.watch([stream for stream in wanted if settings.names or not stream.has_names])
        self.configure_site(settings.policy, settings.own_traffic)

    def configure_site(self, policy: Policy, own_traffic: OwnTraffic) -> None:
        self.site.policy = policy
        if self._inventory:
            self._inventory.follow_policy()
        self._meter.dispatch.set_exempt(
            {
                (as_number(ip_address(source)), as_number(ip_address(destination)), port)
                for source, destination, port in own_traffic
            }
        )

    @property
    def stateful(self) -> list[Detector]:
        """Those that have something to carry over a restart. The devices come first."""
        made = sorted(self._made.values(), key=lambda detector: detector is not self._inventory)
        return [detector for detector in made if detector.state_format]

    def feed(self, frames: Frames, *, flush: bool = True) -> None:
        """Without `flush`, results wait until there are enough to handle cheaply."""
        if frames.interfaces != self.site.interfaces:
            self._worker.wait()
            self.site.interfaces = frames.interfaces
        self._meter.feed(frames)
        if flush:
            self._meter.flush()

    def tick(self, time: int) -> None:
        """No packet up to this time, in microseconds since the epoch, is still to come."""
        self._meter.tick(time)
        self._meter.flush()

    def flush(self) -> None:
        self._meter.flush()
        self._worker.wait()

    def finish(self) -> None:
        """Write the open flows and end the incidents."""
        self._meter.finish()
        self._worker.wait()
        for detector in self.detectors:
            for finding in detector.finish(self._meter.now):
                self.tracker.add(finding, detector.group)
        self.tracker.finish(self._meter.now)

    def leads(self) -> list[Lead]:
        """The strongest first."""
        found = [lead for detector in self.detectors for lead in detector.leads()]
        found += [lead for detector in self.detectors for lead in detector.weigh(found)]
        found.sort(key=lambda lead: -lead.score)
        named = (self.site.with_names(lead, self._meter.now + 1) for lead in found)
        shown = (lead for lead in named if not self.site.allows_lead(lead, self._meter.now + 1))
        return list(islice(shown, MAX_LEADS))

    def learning(self) -> list[str]:
        return [words for detector in self.detectors if (words := detector.learning())]

    def summary(self, *, with_leads: bool = False) -> Summary:
        meter, tracker = self._meter, self.tracker
        summary = Summary(
            packets=meter.packets,
            flows=meter.dispatch.written,
            open_flows=meter.table.open_rows,
            incidents=tracker.started,
            open_incidents=len(tracker.open),
            skipped=meter.skipped,
            arp_packets=meter.arp_packets,
            evicted_flows=meter.table.evicted,
            evicted_incidents=tracker.evicted,
            silenced_findings=tracker.silenced.total(),
            clock_steps=meter.clock_steps,
            leads=self.leads() if with_leads else [],
        )
        for reader in meter.dispatch.readers.values():
            reader.add_counts(summary)
        for detector in self._made.values():
            detector.add_counts(summary)
        return summary

    def _observe(self, batch: Batch) -> None:
        self.site.epoch = batch.epoch
        self.site.watched.follow(batch)
        each = (zip(detector.observe(batch), repeat(detector)) for detector in self.detectors)
        for finding, detector in merge(*each, key=lambda pair: pair[0].time):
            self.tracker.add(finding, detector.group)
        self.tracker.advance(batch.now)
        for tap in self._taps:
            tap.observe(batch)
