"""Keeps what is known of the network. It runs before any detector that is on, and finds nothing."""

from typing import NamedTuple

from nad_agent import HOUR, SECOND
from nad_agent.detectors.protocol import Detector, StateFormat
from nad_agent.flows.streams import Batch
from nad_agent.incidents.site import Site
from nad_agent.incidents.wording import duration
from nad_agent.network.device import Device
from nad_agent.network.learning import Learner
from nad_agent.network.newcomers import Newcomers
from nad_agent.network.outage import NetworkOutage
from nad_agent.network.watched import Span
from nad_agent.notices import Notice, Status
from nad_agent.settings import SensorSettings
from nad_agent.streams.link_messages import LINK_MESSAGES, link_messages
from nad_agent.streams.link_reader import LinkReader
from nad_agent.streams.link_repeats import LAST_REPEATS
from nad_agent.streams.outages import OUTAGES, OutageReader
from nad_agent.summary import Summary


class SavedDevices(NamedTuple):
    watched_since: int
    devices: list[Device]


class SavedNetwork(NamedTuple):
    watched: list[Span]
    devices: list[Device]


DEVICES_STATE = StateFormat("devices", {1: SavedDevices, 2: SavedNetwork})


class Inventory(Detector):
    state_format = DEVICES_STATE

    def __init__(self, site: Site) -> None:
        self.site, self._table = site, site.devices
        self._learner = Learner(site.devices, site.is_home)
        self._newcomers = Newcomers(site.devices, site.watched)
        self._reader = reader = LinkReader(LINK_MESSAGES)
        self._outage_reader = outage_reader = OutageReader(OUTAGES)
        self.streams = (
            LINK_MESSAGES._replace(reader=lambda *_: reader),
            OUTAGES._replace(reader=lambda *_: outage_reader),
        )
        self._last_batch = 0
        self._next_hour = HOUR

    def configure(self, settings: SensorSettings) -> None:
        self._reader.reads_names = self._outage_reader.reads_names = settings.names

    def follow_policy(self) -> None:
        self._reader.home = self._outage_reader.home = self.site.home

    def observe(self, batch: Batch) -> tuple[()]:
        table, learn = self._table, self._learner.learn
        table.begin_batch(self._last_batch)
        self._last_batch, self._learner.epoch = batch.now, batch.epoch
        for message in link_messages(batch):
            device = learn(message)
            if device and not device.is_announced:
                now = message.time + batch.epoch
                if notice := self._newcomers.notice_of(device, now, self.site.home):
                    self.site.notify(notice)
        for repeat in batch.of(LAST_REPEATS).tolist():
            self._learner.note_repeat(*repeat)
        for now, outage in self.site.uplink.follow(batch):
            self.site.notify(_notice_of(outage, now + batch.epoch))
        if batch.now >= self._next_hour:
            table.forget_absent(batch.now, self.site.watched)
            self._next_hour += HOUR
        return ()

    def add_counts(self, summary: Summary) -> None:
        summary.note_shed(
            link_messages=self._reader.shed,
            devices=self._table.shed,
            new_device_notices=self._newcomers.unsent,
        )

    def export_state(self) -> SavedNetwork | None:
        devices = list(self._table)
        return SavedNetwork(self.site.watched.spans, devices) if devices else None

    def restore_state(self, state: SavedNetwork | SavedDevices) -> None:
        if isinstance(state, SavedDevices):  # it knew of no gaps
            end = max((device.last_seen for device in state.devices), default=0)
            span = Span(state.watched_since, max(state.watched_since, end), 0)
            state = SavedNetwork([span], state.devices)
        self.site.watched.restore(state.watched)
        self._table.restore(state.devices)


def _notice_of(outage: NetworkOutage, now: int) -> Notice:
    lasted = outage.end - outage.start
    message = f"the {outage.what} is back, after being down for {duration(lasted)}"
    return Notice(
        now, Status.OUTAGE_ENDED, message, {"seconds": lasted // SECOND}, {"what": outage.what}
    )
