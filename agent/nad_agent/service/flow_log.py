"""The flow CSV of a service: capped, and never a reason to stop."""

import os
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nad_agent.config import Config
from nad_agent.errors import NadError
from nad_agent.outputs.files import rotate_if_full
from nad_agent.outputs.flow_csv import FlowCsv
from nad_agent.outputs.outage import Outage, reason

RETRY_SECONDS = 5


class FlowLog:
    def __init__(self, config: Config) -> None:
        self.lost = 0  # flows
        self._csv: FlowCsv | None = None
        self._outage = Outage("the flow file")
        self.configure(config)

    def configure(self, config: Config) -> None:
        """Opens the file anew, as logrotate expects after SIGHUP."""
        self.close()
        self._config = config
        self._retry_at = 0.0
        if config.flows:
            self._append(config.flows, None)

    def write(self, flows: NDArray[np.void]) -> None:
        path = self._config.flows
        if path and (time.monotonic() < self._retry_at or not self._append(path, flows)):
            self.lost += len(flows)

    def close(self) -> None:
        csv, self._csv = self._csv, None
        if csv:
            with suppress(NadError):  # every write was flushed, or has been reported
                csv.close()

    def _append(self, path: Path, flows: NDArray[np.void] | None) -> bool:
        size = None
        try:
            if rotate_if_full(path, self._config) or not path.exists():
                self.close()
            size = path.stat().st_size if path.exists() else 0
            self._csv = self._csv or FlowCsv(path, append=True)
            if flows is not None:
                self._csv.write(flows)
            self._csv.flush()
        except (NadError, OSError) as error:
            self.close()
            if size is not None:
                with suppress(OSError):
                    os.truncate(path, size)  # half a row would spoil the next one too
            self._retry_at = time.monotonic() + RETRY_SECONDS
            self._outage.begin(reason(error) if isinstance(error, NadError) else str(error))
            return False
        if flows is not None:
            self._outage.end()
        return True
