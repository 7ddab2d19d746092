"""Runs the sensor on a lab link."""

import io
import struct
from typing import NamedTuple

from nad_agent.sensor import Sensor
from nad_agent.settings import SensorSettings
from nad_agent.state.keeper import StateKeeper
from nad_training.lab import link_frames
from nad_training.lab.link_frames import Station
from support.captures import Frame, batch


class Watched(NamedTuple):
    sensor: Sensor
    alerts: list
    notices: list

    @property
    def incidents(self):
        """The last alert of each."""
        return list({alert.incident_id: alert for alert in self.alerts}.values())

    @property
    def devices(self):
        return {(device.mac, device.addresses, device.name) for device in self.records}

    @property
    def records(self):
        return self.sensor.site.devices.records()


def frames_of(link):
    capture, frames = io.BytesIO(link.to_pcap()[24:]), []
    while header := capture.read(16):
        seconds, fraction, size, _ = struct.unpack("<4I", header)
        frames.append(Frame(seconds * 10**6 + fraction, capture.read(size), size))
    return frames


def watch(link, *, batch_size=10**9, state=None, given_names=None, **settings):
    frames = link if isinstance(link, list) else frames_of(link)
    alerts, notices = [], []
    settings = SensorSettings(**{"detectors": ("lan",)} | settings)
    sensor = Sensor(settings, alerts.append, on_notice=notices.append)
    keeper = StateKeeper(state, sensor)
    sensor.site.devices.set_given_names(given_names or {})
    for start in range(0, len(frames), batch_size):
        sensor.feed(batch(frames[start : start + batch_size]))
    sensor.finish()
    keeper.save()
    return Watched(sensor, alerts, notices)


def mac(station):
    return station.mac.hex(":")


def entry(station, *, name=True):
    """As `Watched.devices` has it."""
    return mac(station), (str(station.ipv4),), station.name if name else None


def converse(link, time, client, server):
    """A datagram and its answer, each with the MAC address that its station is given."""
    port = 1024 + link.dice.randrange(60_000)
    for delay, ends, ports in (
        (0, (client, server), (port, 123)),
        (0.01, (server, client), (123, port)),
    ):
        datagram = struct.pack(">4H", *ports, 8, 0)
        link.send(time + delay, link_frames.ipv4_frame(*ends, 17, datagram))


def internet(link):
    return Station(link.router.mac, link_frames.IPv4Address("198.51.100.7"))
