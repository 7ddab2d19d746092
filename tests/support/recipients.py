"""A web hook and a mail server on loopback, which keep the notifications that they get."""

import email.policy
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from aiosmtpd.controller import Controller

from support.collectors import free_port

TOKEN = "s3cr3t-t0ken"


class WebHook(HTTPServer):
    """It listens in the caller's network namespace, and first refuses `refusals` requests."""

    def __init__(self, refusals=0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"json://user:{TOKEN}@127.0.0.1:{self.server_port}/{TOKEN}"
        self.refusals, self.messages = refusals, []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.refusals:
            self.server.refusals -= 1
            self.send_error(503, explain=self.path)
        else:
            self.server.messages.append(message)
            self.send_response(200)
            self.end_headers()

    def log_message(self, *_):
        pass


class MailServer:
    def __init__(self):
        self._server = Controller(self, hostname="127.0.0.1", port=free_port(), server_hostname="t")
        addresses = "from=gateway@example.org&to=a@example.org,b@example.org"
        self.url = f"mailto://127.0.0.1:{self._server.port}?{addresses}"
        self.messages = []

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.SMTP))
        return "250 OK"

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop()
