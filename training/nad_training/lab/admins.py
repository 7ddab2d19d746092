"""An administrator's honest traffic: logins, pings and traces."""

import numpy as np

from nad_training.lab.network import Network
from nad_training.lab.packets import TIME_EXCEEDED
from nad_training.lab.protocols import LOGINS, TLS, fetch, vary
from nad_training.lab.tcp import CLIENT_CLOSES, Connection, any_ending


def log_in(net: Network, time: float, client: int, server: int, service: str) -> Connection:
    login = LOGINS[service]
    return Connection(net, time, client, server, login.port).talk(login.greeting + login.attempt)


def interactive_shell(net: Network) -> None:
    dice, service = net.dice, net.dice.pick("ssh", "ssh", "telnet", "rdp", "vnc")
    connection, key = log_in(net, 0, *net.pair(), service), dice.pick(1, 36, 52)
    for _ in range(dice.pick(0, 0, 1, 2)):  # a mistyped password
        connection.say(84, dice.uniform(2, 8)).say(-60, 2)
    while net.written < net.budget / 3:
        for _ in range(dice.count(2, 30)):
            connection.say(key, dice.log(0.05, 0.6)).say(-key)
        connection.say(-dice.count(50, 30_000)).say(key, dice.log(0.5, 60))
    connection.close(any_ending(dice))


def scripted_logins(net: Network) -> None:
    """Jobs and mail checks that log in again and again, and then do some work."""
    dice, client = net.dice, net.host(inside=True)
    service = dice.pick("ssh", "ssh", "pop3", "smtp", "mysql", "smb", "https_form", "ftp")
    servers, ending = net.hosts(dice.pick(1, 1, dice.count(2, 30))).tolist(), any_ending(dice)
    login = LOGINS[service]
    opening, time = vary(dice, login.greeting + login.attempt), 0.0
    pause, largest = dice.pick(dice.log(0.5, 10), dice.log(30, 600)), dice.count(500, 100_000)
    for _ in range(dice.count(5, 200)):
        for server in servers:
            connection = Connection(net, time + dice.random(), client, server, login.port).talk(
                opening
            )
            for _ in range(dice.randint(2, 8)):
                connection.say(dice.count(6, 900)).say(
                    -dice.count(20, largest), dice.log(0.001, 0.5)
                )
            connection.close(ending)
        time = connection.time + pause
        if net.full:
            break


def ssh_jobs(net: Network) -> None:
    """A check or a loop that logs in with a key, runs the same short command and leaves."""
    dice, (client, server), login = net.dice, net.pair(), LOGINS["ssh"]
    offer, signed = dice.pick((140, 300), (500, 900))  # an Ed25519 key, or an RSA key
    by_key = (offer, 40 - offer, signed, -28, 112, -dice.count(200, 900), dice.count(100, 900), -72)
    opening, ending = vary(dice, (*login.greeting, *by_key)), any_ending(dice)
    output, work, time = dice.count(40, 3000), dice.log(0.002, 1), 0.0
    pause, spread = dice.log(0.2, 30), dice.pick(1, 16)
    for _ in range(dice.count(30, 300)):
        connection = Connection(net, time, client, server, login.port).talk(opening).say(36)
        connection.say(-output - dice.randrange(spread), work).talk((-124, 36, 60))
        time = connection.close(ending) + pause


def ping(net: Network) -> None:
    dice, (client, server) = net.dice, net.pair()
    period, size = dice.pick(0.2, 1, 1, 1, 5, 30), dice.pick(32, 56, 56, 1400, 4000)
    asked = net.ping(dice.ticks(0, period * dice.count(20, 1000), period), client, server, size)
    net.serve(net.some(asked, dice.pick(1, 1, 0.9, 0)), size)


def traceroute(net: Network) -> None:
    """Three probes a hop, by UDP to rising ports or by echo; repeated, as mtr does."""
    dice, client, start = net.dice, net.host(inside=True), 0.0
    by_echo, size = dice.chance(0.4), dice.pick(24, 32, 64)
    for target in net.hosts(dice.count(1, 3), inside=False).tolist():
        hops = np.repeat(net.hosts(dice.randint(5, 18), inside=False), 3)
        count = len(hops) + 3
        for _ in range(dice.count(1, 20) if by_echo else 1):
            times, ports = start + dice.times(count, dice.log(3, 500)), 33434 + np.arange(count)
            if by_echo:
                probes = net.ping(times, client, target, size)
                net.answer(probes[-3:])
            else:
                probes = net.send(
                    times, client, target, sport=dice.ports(count), dport=ports, payload=size
                )
                net.refuse(probes[-3:])
            talkative = hops % 7 > 0
            net.icmp_error(probes[:-3][talkative], TIME_EXCEEDED, 0, src=hops[talkative])
            start = times[-1] + 1
        start += dice.log(5, 120)


def latency_probing(net: Network) -> None:
    """A VPN client or a game times each of its servers, then uses one."""
    dice, client = net.dice, net.host(inside=True)
    servers = net.hosts(dice.count(10, 120), inside=False)
    fetch(net, -2, client, net.host(inside=False)).close(any_ending(dice))
    targets, style = np.tile(servers, dice.count(1, 5)), dice.pick("ping", "udp", "tcp")
    times, size = dice.times(len(targets), dice.log(5, 500)), dice.count(8, 100)
    if style == "tcp":
        for time, server in zip(times, targets, strict=True):
            Connection(net, time, client, server, 443).close(CLIENT_CLOSES)
    elif style == "ping":
        net.serve(net.some(net.ping(times, client, targets, size), 0.95), size)
    else:
        asked = net.send(
            times, client, targets, sport=dice.ports(len(times)), dport=8888, payload=size
        )
        net.serve(net.some(asked, 0.95), size)
    Connection(net, times[-1] + 1, client, servers[0], 443).talk((*TLS, 500, -200_000)).leave_open()
