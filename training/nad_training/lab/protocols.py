"""What applications say, as message sizes: positive from the client, negative from the server."""

from typing import NamedTuple

import numpy as np

from nad_training.lab.dice import Dice, Times
from nad_training.lab.network import Hosts, Network, PacketRows
from nad_training.lab.packets import SYN
from nad_training.lab.tcp import Connection, any_ending

Messages = tuple[int, ...]
TLS: Messages = (517, -3800, 90, -260)
TLS_RESUMED: Messages = (600, -220, 64)
COMMON_PORTS = (80, 443, 22, 23, 445, 3389, 8080, 21, 25, 139, 502, 1883, 5900, 3306)


class Login(NamedTuple):
    port: int
    greeting: Messages
    attempt: Messages  # ends with the server's verdict
    most_attempts: int  # on one connection


LOGINS = {
    "ssh": Login(22, (-41, 22, -1000, 900, 48, -450, 16, 52, -52, 68, -60), (84, -60), 6),
    "ftp": Login(21, (-45,), (13, -34, 15, -22), 5),
    "telnet": Login(23, (-12, 12, -24, 30, -40), (8, -8, -10, 10, -2, -26), 5),
    "smtp": Login(25, (-60, 20, -170), (12, -18, 14, -18, 18, -55), 10),
    "pop3": Login(110, (-30,), (14, -5, 15, -35), 4),
    "mysql": Login(3306, (-80,), (90, -78), 1),
    "rdp": Login(3389, (43, -19, 250, -1200, 320, -51), (100, -280, 650, -50), 1),
    "smb": Login(445, (110, -200), (166, -320, 480, -77), 20),
    "vnc": Login(5900, (-12, 12, -2, 1, -16), (16, -30), 1),
    "http_basic": Login(80, (), (170, -650), 100),
    "http_form": Login(80, (), (180, -1700, 380, -1800), 50),
    "http_post": Login(80, (), (300, -1800), 1),
    "https_form": Login(443, TLS, (450, -1500), 100),
    "mqtt": Login(1883, (), (45, -4), 1),
}


def vary(dice: Dice, messages: Messages) -> Messages:
    """The same dialogue from another implementation."""
    return tuple(round(size * dice.log(0.65, 1.5)) for size in messages)


def web_greeting(dice: Dice) -> Messages:
    return vary(dice, dice.pick((), TLS, TLS, TLS_RESUMED))


def fetch(net: Network, time: float, client: int, server: int, largest: int = 60_000) -> Connection:
    """A web connection with a few requests, left open."""
    dice = net.dice
    connection = Connection(net, time, client, server, 443).talk(web_greeting(dice))
    for request in range(dice.count(1, 4)):
        connection.say(dice.count(80, 1200), dice.log(0.001, 2) if request else None)
        connection.say(-dice.count(150, largest))
    return connection


def visit(net: Network, time: float, client: int, server: int, largest: int = 60_000) -> None:
    """A web connection that closes at once, or after lying idle."""
    linger = net.dice.pick(None, net.dice.log(0.01, 60))
    fetch(net, time, client, server, largest).close(any_ending(net.dice), linger)


def dns_queries(net: Network, times: Times, client: Hosts, server: Hosts) -> PacketRows:
    dice, count = net.dice, len(times)
    ports = dice.ports(count) if dice.chance(0.3) else dice.fresh_ports(count)
    return net.send(times, client, server, sport=ports, dport=53, payload=dice.sizes(count, 28, 75))


def look_up(net: Network, times: Times, client: Hosts, server: Hosts, answered: float = 1) -> None:
    asked = net.some(dns_queries(net, times, client, server), answered)
    count, many = len(asked), net.dice.many
    uncached = many.exponential(0.04, count) * net.dice.mask(count, net.dice.random())
    net.serve(asked, asked["payload"] + 16 + many.exponential(70, count).astype(int), uncached)


def syns(net: Network, times: Times, client: int, server: Hosts, port: Hosts) -> PacketRows:
    """First packets of connections that come to nothing."""
    stack = net.stack(client)
    ports = np.array([stack.next_port() for _ in times], int)
    return net.send(
        times, client, server, sport=ports, dport=port, flags=SYN, options=stack.syn_options
    )
