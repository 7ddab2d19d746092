"""A real rsyslog and syslog-ng on loopback, and certificates for them."""

import json
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

# What rsyslog's own parser made of each message.
_PROPERTIES = " ".join(
    f'property(outname="{name}" name="{name}" format="jsonf")'
    for name in ("pri", "protocol-version", "app-name", "msgid", "structured-data", "msg")
)
_TEMPLATE = f'template(name="parsed" type="list" option.jsonf="on") {{ {_PROPERTIES} }}'

# Unpacked there with `dpkg -x`, since installing it would remove rsyslog.
SYSLOG_NG = Path("/opt/syslog-ng/usr")


def wait_for(condition, seconds=20):
    """The first true result of `condition`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def require(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"needs {program}")


def free_port():
    with socket.socket() as sock:
        sock.bind(("127.0.0.1", 0))
        return sock.getsockname()[1]


def whole_lines(path):
    return path.read_text().split("\n")[:-1] if path.exists() else []


def make_certificates(folder):
    """ca.pem, and server and client keys and certificates from it. The server is 127.0.0.1.

    The authority has no key usage, as plain `openssl req -x509` makes it.
    """
    require("openssl")
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:false"
    for name, options in (
        ("ca", ""),
        ("server", f"{signed} -addext subjectAltName=IP:127.0.0.1,DNS:siem.test"),
        ("client", signed),
    ):
        command = f"{request} -subj /CN={name} -keyout {name}.key -out {name}.pem {options}"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


class Collector:
    """It starts in the caller's network namespace."""

    def __init__(self, folder, transport):
        self.port = free_port()
        self.url = f"{transport}://127.0.0.1:{self.port}"
        self.config = folder / "collector.conf"
        self.output = folder / "received.json"
        self._command, self._process = [], None

    def _launch(self, environment):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._process = subprocess.Popen(self._command, env=environment, **quiet)

    def stop(self):
        if self._process:
            self._process.terminate()
            self._process.wait()

    def messages(self):
        return [json.loads(line) for line in whole_lines(self.output)]

    def events(self):
        return [json.loads(message["msg"]) for message in self.messages()]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


class Rsyslog(Collector):
    def __init__(self, folder, transport, certificates=None, auth="anon"):
        require("rsyslogd")
        super().__init__(folder, transport)
        self._command = [shutil.which("rsyslogd"), "-n", "-f", self.config, "-i", "NONE"]
        address = f'address="127.0.0.1" port="{self.port}" ruleset="keep"'
        if transport == "unix":
            self.url = f"unix://{folder}/log"
            listener = f"""module(load="imuxsock" SysSock.Use="off")
                input(type="imuxsock" socket="{folder}/log" ruleset="keep")"""
        elif transport == "tls":
            listener = f"""global(DefaultNetstreamDriverCAFile="{certificates}/ca.pem"
                DefaultNetstreamDriverCertFile="{certificates}/server.pem"
                DefaultNetstreamDriverKeyFile="{certificates}/server.key")
                module(load="imtcp" StreamDriver.Name="gtls" StreamDriver.Mode="1"
                StreamDriver.AuthMode="{auth}")
                input(type="imtcp" {address})"""
        else:
            listener = f'module(load="im{transport}") input(type="im{transport}" {address})'
        action = f'action(type="omfile" file="{self.output}" template="parsed")'
        self.config.write_text(f'{listener}\n{_TEMPLATE}\nruleset(name="keep") {{ {action} }}\n')

    def start(self):
        """rsyslogd says that it is ready as it would to systemd."""
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as ready:
            ready.bind("")
            ready.settimeout(20)
            self._launch({"NOTIFY_SOCKET": f"@{ready.getsockname()[1:].decode()}"})
            while b"READY=1" not in ready.recv(256):
                pass
        return self


class SyslogNg(Collector):
    """Runs the example configuration, on a free port."""

    def __init__(self, folder):
        require(SYSLOG_NG / "sbin/syslog-ng")
        super().__init__(folder, "tcp")
        example = Path(__file__).parents[2] / "examples/syslog-ng/nad-agent.conf"
        text = example.read_text().replace("port(601)", f'ip("127.0.0.1") port({self.port})')
        text = text.replace("/var/log/nad-agent.json", str(self.output))
        self.config.write_text(f"@version: 3.38\n{text}")
        self._pid_file = folder / "pid"
        self._command = [SYSLOG_NG / "sbin/syslog-ng", "-F", "--no-caps", "-f", self.config]
        self._command += ["--module-path", next(SYSLOG_NG.glob("lib/syslog-ng/[0-9]*"))]
        self._command += ["-R", folder / "persist", "-p", self._pid_file, "-c", folder / "ctl"]

    def start(self):
        self._launch({"LD_LIBRARY_PATH": str(SYSLOG_NG / "lib/syslog-ng")})
        wait_for(self._pid_file.exists)  # written once it listens
        return self
