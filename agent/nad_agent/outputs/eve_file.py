"""Alerts and notices, appended to a file as EVE JSON."""

from nad_agent.incidents.alert import Alert
from nad_agent.notices import Notice
from nad_agent.outputs import eve
from nad_agent.outputs.line_file import LineFile


class EveFile(LineFile):
    setting, format, content = "eve", "JSON", "alerts"

    def on_alert(self, alert: Alert) -> None:
        self.write(f"{eve.encode(alert)}\n".encode())

    def on_notice(self, notice: Notice) -> None:
        self.write(f"{eve.encode(notice)}\n".encode())
