"""Carries the sensor's baselines over restarts, with few writes."""

import logging
import time
from pathlib import Path

from nad_agent.errors import NadError
from nad_agent.sensor import Sensor
from nad_agent.service import state

# A young sensor learns fast, so saves start close together and spread out.
FIRST_SAVE_SECONDS = 5
SLOWEST_SAVE_SECONDS = 3600

log = logging.getLogger(__name__)


class BaselineKeeper:
    def __init__(self, folder: Path | None, sensor: Sensor) -> None:
        self._folder = folder
        self._sensor = sensor
        self._interval = FIRST_SAVE_SECONDS
        self._due = time.monotonic() + self._interval
        if folder:
            from nad_agent.detect.latency import LatencyState

            if saved := state.load_baselines(folder, LatencyState):
                sensor.restore_baselines(saved)

    def save_if_due(self, now: float) -> None:
        if now >= self._due:
            if self.save():
                self._interval = min(2 * self._interval, SLOWEST_SAVE_SECONDS)
            self._due = now + self._interval

    def save(self) -> bool:
        """Whether there was anything to save. A failure is only logged."""
        if self._folder is None or not (learned := self._sensor.export_baselines()):
            return False
        if not learned.baselines:
            return False
        try:
            state.save_baselines(self._folder, learned)
        except NadError as error:
            log.warning("%s", error)
        return True
