"""Runs the sensor, and groups what it says."""

from nad_agent.sensor import Sensor
from nad_agent.settings import SensorSettings


def incidents_of(batches, **settings):
    """The alerts of each incident, in order of their starts."""
    incidents = {}
    sensor = Sensor(
        SensorSettings(**settings),
        lambda alert: incidents.setdefault(alert.incident_id, []).append(alert),
    )
    for frames in batches:
        sensor.feed(frames)
    sensor.finish()
    return list(incidents.values())
