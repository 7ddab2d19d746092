"""Floods that the victim keeps up with. Each has an honest twin, which is slower or ends sooner."""

import numpy as np
from numpy.typing import ArrayLike

from nad_training.lab.hostile.floods import Flood
from nad_training.lab.network import Network, Parties
from nad_training.lab.packets import SYN
from nad_training.lab.protocols import web_greeting
from nad_training.lab.tcp import Connection, any_ending


def query_flood(net: Network) -> Parties:
    """Made-up names, or one name for ever, and the resolver answers nearly all."""
    dice, flood = net.dice, Flood(net, net.dice.pick(1, 1, 1, net.dice.count(2, 5)))
    count = net.budget // 2
    flood.times = dice.times(count, dice.log(350, 30_000))
    flood.senders = dice.many.choice(flood.sources, count)
    sizes = dice.sizes(count, 25, 85)
    few = dice.many.choice(dice.fresh_ports(dice.count(1, 500)), count)
    sockets = dice.pick(few, few, dice.fresh_ports(count))
    asked = flood.send(sport=sockets, dport=53, payload=sizes)
    asked = net.some(asked, dice.pick(1, 1, dice.uniform(0.7, 1)))
    more = dice.pick(0, 16, dice.count(16, 120), 16 * dice.mask(len(asked), 0.5))
    net.serve(asked, asked["payload"] + more, dice.pick(0, dice.log(1e-4, 0.1)))
    return flood.parties


def junk_flood(net: Network) -> Parties:
    """Datagrams that mean nothing, at a live service. Each draws a short complaint."""
    dice, flood = net.dice, Flood(net, net.dice.pick(1, 1, net.dice.count(2, 100)))
    flood.times = dice.times(flood.count, dice.log(100, 30_000))
    size = dice.pick(512, 1024, 1400, dice.count(150, 1440))
    sent = flood.send(sport=dice.ports(flood.count), dport=53, payload=size)
    net.serve(net.some(sent, dice.pick(1, 1, dice.uniform(0.5, 1))), dice.count(4, 20))
    return flood.parties


def paced_flood(net: Network) -> Parties:
    """A tool with a rate limit, or on a slow link, sends one packet again and again."""
    dice, flood = net.dice, Flood(net, 1)
    flood.times = dice.times(flood.count, dice.log(30, 800))
    ports: dict[str, ArrayLike] = {"sport": dice.ports(flood.count), "dport": 80}
    match dice.pick("syn", "udp", "ping", "long ping"):
        case "syn":
            sent = flood.send(flags=SYN, payload=dice.pick(0, 0, 120), **ports)
            dice.pick(net.accept, net.refuse)(flood.noticed(sent))
        case "udp":  # unrefused, it could be any stream
            net.refuse(flood.send(payload=dice.pick(0, dice.count(16, 1440)), **ports))
        case "ping":
            sent = net.ping(flood.times, flood.senders, flood.victim, dice.pick(0, 56, 56, 1400))
            net.answer(net.some(sent, dice.pick(0, 1, 1, dice.random())))
        case _:
            size = dice.count(1500, 65_000)
            count = flood.count * 1480 // size
            times = flood.times[:: flood.count // count][:count]
            net.answer(flood.noticed(net.ping(times, flood.senders[:count], flood.victim, size)))
    return flood.parties


def message_flood(net: Network) -> Parties:
    """Many connections of one host each keep writing, and wait for no answer."""
    dice, (source, victim) = net.dice, net.pair()
    count, usual = dice.count(5, 100), dice.count(16, 1000)
    gap = min(0.05, count / dice.log(400, 20_000))
    opening = dice.pick((), (dice.count(14, 60), -4))
    # A sender that awaits each acknowledgement joins the messages of one round trip (RFC 896).
    round_trip = net.stack(source).delay + net.stack(victim).delay
    joined = max(1, min(round_trip / gap, 1400 / usual)) if dice.chance(0.5) else 1
    most = dice.pick(usual, usual, dice.count(usual, 3000))
    for index in range(1, count + 1):
        connection = Connection(net, dice.random() / 20, source, victim, 1883).talk(opening)
        while net.written < net.budget * index / count:
            together = joined * dice.uniform(0.7, 1.3)
            connection.say(dice.randint(usual, most) * max(1, round(together)), gap * together)
    return source, victim


def swamping_flood(net: Network) -> Parties:
    """More threads ask for pages than the server has workers, so connections pile up."""
    dice, (source, victim) = net.dice, net.pair()
    rate, greeting = dice.log(40, 1500), dice.pick((), (), web_greeting(dice))
    request, page = dice.count(30, 500), -dice.count(150, 15_000)
    padding, repeats = dice.pick(1, dice.count(40, 400)), dice.pick(1, 1, dice.count(2, 20))
    queue, served = dice.log(0.05, 3), dice.pick(1, 1, dice.uniform(0.4, 1))
    linger, ending = dice.pick(None, dice.log(0.05, 3)), any_ending(dice)
    for index, time in enumerate(np.sort(dice.times(net.budget // 6, rate / repeats))):
        if index > 200 and net.full:
            break
        connection = Connection(net, time, source, victim, 80).talk(greeting)
        if not dice.chance(served):
            connection.say(request + dice.randrange(padding)).close(ending, dice.uniform(2, 10))
            continue
        for _ in range(repeats):
            connection.say(request + dice.randrange(padding)).say(page, queue * dice.random())
        connection.close(ending, linger)
    return source, victim
