"""Honest programs that ask as fast as they are served."""

import heapq
from collections.abc import Iterable

import numpy as np

from nad_training.lab.dice import Integers
from nad_training.lab.network import BROADCAST, Network
from nad_training.lab.protocols import TLS, TLS_RESUMED, Messages, vary, web_greeting
from nad_training.lab.tcp import Connection, any_ending

MOST_NAMES = 6000  # in a script's list; more questions at that pace are a flood


def _fetch_all(
    net: Network, exchanges: Iterable[Messages], workers: int, *, may_greet: bool = True
) -> None:
    """Each worker opens a connection for its next exchange when its last is done."""
    dice, (client, server) = net.dice, net.pair()
    greeting, ending = dice.pick((), (), web_greeting(dice)) * may_greet, any_ending(dice)
    ready, pause = [0.0] * workers, dice.pick(dice.log(1e-4, 0.01), dice.log(1e-4, 1))
    for number, exchange in enumerate(exchanges):
        if number >= 20 and net.full:
            break
        connection = Connection(net, ready[0], client, server, 80).talk(greeting + exchange)
        heapq.heapreplace(ready, connection.close(ending) + pause * dice.uniform(0.5, 1.5))


def site_mirror(net: Network) -> None:
    """A crawler or a package manager fetches file after file."""
    dice = net.dice
    request, paths = dice.count(90, 500), dice.count(2, 80)
    usual, spread = dice.log(300, 20_000), dice.uniform(0.3, 1.5)
    sizes = 200 + usual * dice.many.lognormal(0, spread, (3000, dice.pick(1, 1, 1, 5)))
    exchanges = (
        tuple(part for size in files for part in (request + dice.randrange(paths), -int(size)))
        for files in np.minimum(sizes, 300_000)
    )
    _fetch_all(net, exchanges, dice.pick(1, 1, 1, dice.count(2, 16)))


def ranged_download(net: Network) -> None:
    """One file in equal pieces. Only the digits of each range change the sizes."""
    dice = net.dice
    request, header = dice.count(90, 500), dice.count(180, 450)
    piece = dice.pick(1000, 1024, 4096, dice.count(1000, 260_000))
    count, noise = dice.count(20, 150 if piece < 8000 else 1000), dice.pick(1, 3, 6)
    digits = (2 * len(str(number * piece)) + dice.randrange(noise) for number in range(count))
    exchanges = (
        (request + more, -header - more - dice.randrange(noise), -piece) for more in digits
    )
    _fetch_all(net, exchanges, dice.pick(1, 1, 1, dice.count(2, 8)))


def api_calls(net: Network) -> None:
    """An app starts, and makes tens of calls that are much alike, each on a new connection."""
    dice = net.dice
    greeting = vary(dice, dice.pick(TLS, TLS_RESUMED, TLS_RESUMED))
    request, answer = dice.count(200, 1500), dice.count(20, 1500)
    lengths, answers = dice.count(2, 300), dice.pick(1, 1, dice.count(2, 300))
    calls = (
        (*greeting, request + dice.randrange(lengths), -answer - dice.randrange(answers))
        for _ in range(dice.count(12, 60))
    )
    _fetch_all(net, calls, dice.count(1, 6), may_greet=False)


def parallel_fetches(net: Network) -> None:
    """A gallery, a map or an updater takes tens of files at once, and again after a pause."""
    dice, (client, server), time = net.dice, net.pair(), 0.0
    greeting, ending = web_greeting(dice), any_ending(dice)
    request, usual = dice.count(70, 600), dice.log(500, 30_000)
    connections, files = dice.count(8, 60), dice.count(1, 5)
    for _ in range(dice.count(2, 12)):
        for start in time + dice.times(connections, dice.log(50, 5000)):
            connection = Connection(net, start, client, server, 443).talk(greeting)
            for size in usual * dice.many.lognormal(0, 1, dice.randint(1, files)):
                connection.say(request + dice.randrange(12)).say(-200 - int(min(size, 200_000)))
            connection.close(ending)
        time += dice.log(3, 40)
        if net.full:
            break


def dns_burst(net: Network) -> None:
    """A script resolves a list of names, and the resolver keeps up."""
    dice, client = net.dice, net.host(inside=True)
    count = dice.count(200, MOST_NAMES)
    times, shortest = dice.times(count, dice.log(50, 6000)), dice.randint(28, 85)
    sizes = shortest + dice.many.integers(dice.pick(1, 2, 8, 40), size=count)
    sockets = dice.pick(dice.ports(count), dice.many.choice(dice.fresh_ports(20), count))
    asked = net.send(times, client, net.resolver, sport=sockets, dport=53, payload=sizes)
    more: int | Integers = dice.pick(
        -12, 0, 4, 16, 16 + dice.many.exponential(70, count).astype(int)
    )
    waits = dice.pick(np.zeros(count), dice.many.exponential(0.03, count))
    net.serve(asked, sizes + more, waits)


def covert_tunnel(net: Network) -> None:
    """Data inside DNS or pings. It is no flood or reflection, and another detector names it."""
    dice, (client, server), count = net.dice, net.pair(), net.budget // 2
    times, busy = dice.times(count, dice.log(5, 2500)), dice.mask(count, dice.uniform(0.2, 1))
    is_dns = dice.chance(0.6)
    most_up, most_down = (dice.count(80, 280), dice.count(150, 1400)) if is_dns else (1400, 1400)
    up, down = (
        np.where(busy & dice.chance(0.7), most, dice.many.integers(40, min(most, 130), count))
        for most in (most_up, most_down)
    )
    if is_dns:
        asked = net.send(times, client, server, sport=dice.ports(count), dport=53, payload=up)
        net.serve(asked, up + down)
    else:
        asked = net.ping(times, client, server, up)
        if dice.chance(0.5):  # the kernel echoes each request too
            net.answer(asked)
        net.serve(asked, down)


def lease_offers(net: Network) -> None:
    """A DHCP server in a rush pings each address before it offers it, and nobody has it yet."""
    dice, server = net.dice, net.router
    pool = net.hosts(dice.count(40, 500), inside=True)
    pool = np.resize(dice.pick(pool, dice.many.permutation(pool)), len(pool) * dice.count(1, 4))
    times = dice.times(len(pool), dice.log(0.5, 2000))
    if dice.chance(0.7):
        net.send(times, 0, BROADCAST, sport=68, dport=67, payload=dice.count(244, 320))
    checks = dice.chance(0.4)
    if checks:
        net.ping(times + 0.001, server, pool, dice.pick(0, 20, 28))
    offered = times + 0.002 + checks * dice.pick(0, 0.5)
    offers = net.send(offered, server, pool, sport=67, dport=68, payload=dice.pick(300, 300, 548))
    net.repeat(offers, dice.pick((), (0.01,), (0.01, 3)))
