"""Honest bulk traffic: downloads, backups, speed tests and file sharing."""

import numpy as np

from nad_training.lab.honest.admins import log_in
from nad_training.lab.network import Network
from nad_training.lab.protocols import syns, vary, web_greeting
from nad_training.lab.tcp import CLIENT_CLOSES, SERVER_CLOSES, Connection, any_ending


def _transfer(net: Network, client: int, server: int, streams: int, direction: int) -> None:
    dice, greeting = net.dice, web_greeting(net.dice)
    total = min(net.budget // streams * 900 * net.offload, 10**9)
    block = dice.pick(total, total, min(total, dice.count(16_000, 1e6)))
    for _ in range(streams):
        connection = Connection(net, dice.random() / 10, client, server, 443).talk(greeting)
        for _ in range(total // block):
            connection.talk((120, -block) if direction < 0 else (block, -80))
        connection.close(any_ending(dice))


def download(net: Network) -> None:
    _transfer(net, *net.pair(), streams=net.dice.pick(1, 1, 1, 4), direction=-1)


def backup(net: Network) -> None:
    _transfer(net, *net.pair(), streams=net.dice.pick(1, 1, 2), direction=1)


def paced_upload(net: Network) -> None:
    """Under a limit on its rate, each stream sends a block and then rests."""
    dice, (client, server) = net.dice, net.pair()
    streams, block, greeting = dice.count(2, 16), dice.count(16_000, 260_000), web_greeting(dice)
    pause, ending = block / dice.log(5e4, 5e6), any_ending(dice)
    for stream in range(1, streams + 1):
        connection = Connection(net, dice.random() / 10, client, server, 443)
        connection.talk(greeting or (37,))
        while net.written < net.budget * stream / streams:
            connection.say(block, pause * dice.uniform(0.8, 1.2))
        connection.close(ending)


def tcp_speed_test(net: Network) -> None:
    client, server = net.pair()
    net.answer(net.ping(np.arange(10) / 10 - 1, client, server, 56))
    _transfer(net, client, server, net.dice.count(1, 16), net.dice.pick(1, -1))


def udp_speed_test(net: Network) -> None:
    """As iperf3 does it: a control connection, a greeting each way, then the stream."""
    dice, (client, server) = net.dice, net.pair()
    control = Connection(net, 0, client, server, 5201).talk((37, -1, 4, 120, -1))
    size, port = dice.pick(1448, 1400, 1200, dice.count(500, 1440)), dice.randrange(32768, 61000)
    hello = net.send(np.array([control.time]), client, server, sport=port, dport=5201, payload=4)
    welcome = net.answer(hello)
    times = welcome["time"] + 0.01 + dice.times(net.budget, dice.log(90, 80_000))
    net.add(np.repeat(dice.pick(hello, welcome), len(times)), time=times, payload=size)
    control.say(1, times[-1] - control.time).talk((-1, 200, -200, 1)).close(CLIENT_CLOSES)


def bittorrent(net: Network) -> None:
    dice, client = net.dice, net.host(inside=True)
    nodes, port = (
        net.hosts(net.budget // dice.count(8, 40), inside=False),
        dice.randrange(6881, 60000),
    )
    times = dice.times(len(nodes), dice.log(2, 100))
    sizes = dice.many.choice([20, 65, 97, 103, 106], len(nodes))
    ports = dice.many.integers(1024, 65536, len(nodes))
    asked = net.send(times, client, nodes, sport=port, dport=ports, payload=sizes)
    alive = dice.mask(len(nodes), dice.uniform(0.3, 0.75))
    net.serve(asked[alive], dice.many.integers(50, 450, alive.sum()))
    net.refuse(net.some(asked[~alive], 0.15))
    peers = net.hosts(len(nodes) // dice.count(2, 6), inside=False)
    starts, dead = (
        dice.many.uniform(0, times[-1], len(peers)),
        dice.mask(len(peers), dice.uniform(0.4, 0.85)),
    )
    failed = syns(net, starts[dead], client, peers[dead], ports[: dead.sum()])
    refused = dice.mask(len(failed), 0.25)
    net.refuse(failed[refused])
    net.repeat(failed[~refused], net.stack(client).retries[:2])
    for start, peer in zip(starts[~dead], peers[~dead], strict=True):
        caller, called = (client, peer) if dice.chance(0.8) else (peer, client)
        connection = Connection(net, start, caller, called, dice.randrange(1024, 65536))
        connection.talk((68, -68, dice.count(5, 400), -dice.count(5, 900)))
        for _ in range(dice.pick(0, dice.count(1, 20)) * (not net.full)):
            connection.say(17, dice.log(0.001, 1)).say(dice.pick(-16397, -16397, 16397))
        connection.close(any_ending(dice), dice.log(0.01, 30))


def ftp_jobs(net: Network) -> None:
    """A camera or a script logs in for each file."""
    dice, (client, server), time = net.dice, net.pair(), 0.0
    net.protocol = "ftp"
    opening = vary(dice, (-30, 16, -34, 20, -23, *dice.pick((), (5, -34), (6, -19, 5, -34))))
    request = vary(dice, (8, -31, *dice.pick((), (17, -9)), 17))
    ending, pause = any_ending(dice), dice.pick(dice.log(0.01, 2), dice.log(1, 300))
    size, spread = dice.pick(1, -1) * dice.count(100, 60_000), dice.pick(1, 1.2, 10)
    for number in range(dice.count(30, 200)):
        if number >= 30 and net.full:
            break
        control = Connection(net, time, client, server, 21).talk((*opening, 6, -48))
        data = Connection(net, control.time, client, server, dice.randrange(1024, 65536))
        data.time = control.talk((*request, -dice.randint(66, 70))).time
        data.say(round(size * dice.uniform(1, spread)))
        done = data.close(CLIENT_CLOSES if size > 0 else SERVER_CLOSES)
        time = control.say(-24, done - control.time).talk((6, -14)).close(ending) + pause


def passive_ftp(net: Network) -> None:
    dice, (client, server) = net.dice, net.pair()
    control, port = log_in(net, 0, client, server, "ftp"), dice.randrange(30000, 50000)
    direction, largest, sequential = dice.pick(1, -1), dice.count(3000, 1e6), dice.chance(0.5)
    while not net.full:
        port = port + 1 if sequential else dice.randrange(30000, 50000)
        control.talk((6, -50, dice.randint(12, 50), -70))
        data = Connection(net, control.time, client, server, port)
        data.say(direction * dice.count(100, largest))
        control.say(
            -24, data.close(CLIENT_CLOSES if direction > 0 else SERVER_CLOSES) - control.time
        )
    control.talk((6, -14)).close(SERVER_CLOSES)
