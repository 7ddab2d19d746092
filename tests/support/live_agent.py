"""The service, started as systemd would start it: with a notify socket and one capability."""

import csv
import json
import os
import signal
import socket
import subprocess

from support.collectors import require, whole_lines
from support.command import NAD_AGENT

WITHOUT_CAPABILITIES = ("setpriv", "--inh-caps=-all", "--bounding-set=-all")
WITH_NET_RAW_ONLY = ("setpriv", "--inh-caps=-all", "--bounding-set=-all,+net_raw")


class LiveAgent:
    def __init__(self, host, folder, prefix=(), **settings):
        require("setpriv")
        self.folder = folder
        self.configure(**settings)
        self._notices = host.cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        address = folder / "notify"
        address.unlink(missing_ok=True)
        self._notices.bind(str(address))
        self._notices.settimeout(60)
        self._host, self._prefix = host, prefix

    def configure(self, **settings):
        """JSON is YAML too."""
        defaults = {"format": "json", "flows": "flows.csv", "summary": "summary.json"}
        (self.folder / "config.yaml").write_text(json.dumps(defaults | settings))

    def start(self, **environment):
        command = [*self._prefix, *WITH_NET_RAW_ONLY, *NAD_AGENT, "-c", self.folder / "config.yaml"]
        with (
            (self.folder / "stdout").open("w") as stdout,
            (self.folder / "stderr").open("w") as stderr,
            self._host.entered(),
        ):
            environment |= os.environ | {"NOTIFY_SOCKET": self._notices.getsockname()}
            self.process = subprocess.Popen(command, stdout=stdout, stderr=stderr, env=environment)
        self._host.cleanup.callback(self.process.wait)
        self._host.cleanup.callback(self.process.kill)
        self.expect("READY=1")
        return self

    def expect(self, assignment):
        try:
            while assignment not in self._notices.recv(4096).decode().split("\n"):
                pass
        except TimeoutError:
            raise AssertionError(f"no {assignment}; the agent said: {self.log()}") from None

    def reload(self):
        self.process.send_signal(signal.SIGHUP)
        self.expect("RELOADING=1")
        self.expect("READY=1")

    def stop(self):
        """Returns the summary."""
        self.process.terminate()
        self.expect("STOPPING=1")
        assert self.process.wait(10) == 0, self.log()
        return json.loads((self.folder / "summary.json").read_text())

    def log(self):
        return (self.folder / "stderr").read_text()

    def alerts(self):
        return [json.loads(line) for line in whole_lines(self.folder / "stdout")]

    def flows(self, name="flows.csv"):
        return list(csv.DictReader(whole_lines(self.folder / name)))
