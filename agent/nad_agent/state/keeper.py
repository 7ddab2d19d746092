"""Carries what the detectors have learned over restarts, with few writes."""

import logging
import time
from pathlib import Path

from nad_agent.errors import NadError
from nad_agent.sensor import Sensor
from nad_agent.state.replays import forget_earlier_state
from nad_agent.state.saved import load_state, reject_state, save_state, state_path

# A young sensor learns fast, so saves start close together and spread out.
FIRST_SAVE_SECONDS = 5
SLOWEST_SAVE_SECONDS = 3600

log = logging.getLogger(__name__)


class StateKeeper:
    def __init__(self, folder: Path | None, sensor: Sensor, source: Path | None = None) -> None:
        """It starts from the state in `source`, if that is given."""
        self._folder = folder
        self._source = source or folder
        self._sensor = sensor
        self._restored: set[str] = set()
        self._erasures = 0
        self._interval = FIRST_SAVE_SECONDS
        self._due = time.monotonic() + self._interval
        self.restore()

    def restore(self) -> None:
        """Give each detector its state, once: a reload may turn one on."""
        for detector in self._sensor.stateful:
            form = detector.state_format
            if self._source and form and form.name not in self._restored:
                self._restored.add(form.name)
                if (saved := load_state(self._source, form)) is not None:
                    try:
                        detector.restore_state(saved)
                    except ValueError as error:
                        reject_state(state_path(self._source, form), error)

    def save_if_due(self, now: float) -> None:
        """What has turned private must not stay on the disk until the next save."""
        if self._sensor.site.contacts.roster.erasures != self._erasures:
            self._due = min(self._due, now + FIRST_SAVE_SECONDS)
        if now >= self._due:
            if self.save():
                self._interval = min(2 * self._interval, SLOWEST_SAVE_SECONDS)
            self._due = now + self._interval

    def save(self) -> bool:
        """Whether there was anything to save. A failure is only logged."""
        roster = self._sensor.site.contacts.roster
        has_saved, self._erasures = False, roster.erasures
        if self._folder and roster.has_erased_restored:
            forget_earlier_state(self._folder)
        for detector in self._sensor.stateful:
            form = detector.state_format
            if self._folder and form and (learned := detector.export_state()) is not None:
                has_saved = True
                try:
                    save_state(self._folder, form, learned)
                except NadError as error:
                    log.warning("%s", error)
        return has_saved
