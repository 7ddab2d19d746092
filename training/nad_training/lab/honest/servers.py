"""Honest traffic at busy servers and in offices."""

import numpy as np

from nad_training.lab.honest.admins import log_in
from nad_training.lab.network import BROADCAST, MDNS_GROUP, Network
from nad_training.lab.protocols import COMMON_PORTS, fetch, look_up, syns, vary, visit, web_greeting
from nad_training.lab.tcp import CLIENT, CLIENT_CLOSES, CLIENT_RESETS, Connection, any_ending


def visitors(net: Network, server: int, start: float, end: float, count: int) -> None:
    clients = net.hosts(net.dice.count(1, count)).tolist()
    for time in net.dice.many.uniform(start, end, count):
        visit(net, time, net.dice.choice(clients), server, 20_000)


def web_server(net: Network) -> None:
    dice, server, time = net.dice, net.host(inside=True), 0.0
    clients, rate = net.hosts(dice.count(20, 3000)).tolist(), dice.log(1, 500)
    largest, abandoned = dice.count(1000, 200_000), dice.pick(0, 0.01, 0.05)
    while not net.full:
        time += dice.expovariate(rate)
        client = dice.choice(clients)
        if dice.chance(abandoned):
            net.accept(syns(net, np.array([time]), client, server, 443))
        for _ in range(dice.pick(1, 1, 1, 2, 6)):
            visit(net, time + dice.random() / 5, client, server, largest)


def busy_office(net: Network) -> None:
    """Hundreds of clients make short connections, most of them to a few popular servers."""
    dice, time = net.dice, 0.0
    clients, servers = net.hosts(dice.count(50, 500)).tolist(), net.hosts(250).tolist()
    rate, pause, skew = dice.log(30, 300), dice.log(0.02, 0.5), dice.uniform(0.25, 1)
    turns, ending = dice.randint(2, 9), dice.pick(CLIENT_CLOSES, any_ending(dice))
    if dice.chance(0.5):  # every acknowledgement rides on the next message
        for host in clients + servers:
            net.stack(host).quick_acks, net.stack(host).ack_delay = 0, 10
    while not net.full:
        time += dice.expovariate(rate)
        server = servers[int(dice.paretovariate(skew)) % len(servers)]
        connection = Connection(net, time, dice.choice(clients), server, 443)
        for sign in (1, -1) * dice.randint(turns - 1, turns + 1):
            connection.say(sign * dice.randint(1, 1400), dice.expovariate(1 / pause))
        connection.close(ending, dice.expovariate(1 / pause))


def recursive_resolver(net: Network) -> None:
    dice, resolver, count = net.dice, net.host(inside=True), net.budget // 4
    times, clients = (
        dice.times(count, dice.log(3, 2000)),
        net.hosts(dice.count(3, 300), inside=True),
    )
    if dice.chance(0.7):  # otherwise the tap sees only the uplink
        look_up(net, times, dice.many.choice(clients, count), resolver)
    authorities = net.hosts(dice.count(30, 2000), inside=False)
    asked = authorities[dice.many.zipf(dice.uniform(1.05, 1.5), count) % len(authorities)]
    look_up(net, times + dice.many.exponential(0.03, count), resolver, asked, dice.uniform(0.88, 1))


def dns_server(net: Network) -> None:
    dice, count = net.dice, net.budget // 2
    clients = net.hosts(dice.count(10, 3000))
    times = dice.times(count, dice.log(2, min(2000, 5 * len(clients))))
    look_up(net, times, dice.many.choice(clients, count), net.host(inside=True))


def dns_client(net: Network) -> None:
    """A mail filter, a forwarder or a log analyser."""
    dice, count = net.dice, net.budget // 3
    times, servers = dice.times(count, dice.log(1, 300)), net.hosts(dice.count(1, 3))
    look_up(
        net, times, net.host(inside=True), dice.many.choice(servers, count), dice.uniform(0.95, 1)
    )


def connection_pool(net: Network) -> None:
    """Long connections to a database or a proxy, idle for the most part."""
    dice, server = net.dice, net.host(inside=True)
    clients, size = net.hosts(dice.count(1, 6)).tolist(), dice.count(4, 60)
    idle, opening = dice.log(0.5, 60), dice.log(0.002, 1)
    for index in range(count := size * len(clients)):
        connection = log_in(net, index * opening, clients[index % len(clients)], server, "mysql")
        for _ in range(min(60, max(2, net.budget // count // 5))):
            if dice.chance(0.3):
                connection.probe(CLIENT, idle)
            else:
                connection.say(dice.count(11, 800), dice.expovariate(1 / idle)).say(
                    -dice.count(11, 8000)
                )
        connection.leave_open()


def idle_clients(net: Network) -> None:
    """A push or chat server: many clients, each with a connection or two and a heartbeat."""
    dice, server = net.dice, net.host(inside=True)
    clients, period = net.hosts(dice.count(20, max(20, net.budget / 30))), dice.log(5, 120)
    beat, arrival = dice.count(2, 80), dice.log(1, 300)
    for client in np.repeat(clients, dice.count(1, 3)).tolist():
        connection = fetch(net, dice.random() * arrival, client, server, 3000)
        for _ in range(min(30, net.budget // len(clients) // 8)):
            connection.say(beat, period).say(-beat)
        connection.leave_open()


def idle_sessions(net: Network) -> None:
    """Devices behind one address, or a mail program's folders: each signs on, and then waits."""
    dice, (gateway, server) = net.dice, net.pair()
    clients = [gateway, *net.hosts(dice.pick(0, 0, 0, dice.count(1, 5))).tolist()]
    count, greeting = dice.count(24, 300), dice.pick((), (), web_greeting(dice))
    mqtt = (dice.count(14, 120), -4, *dice.pick((), (25, -5), (25, -5), (25, -5, 60, -4)))
    imap = vary(dice, (-110, 40, -300, 25, -380, 10, -10))
    sign_on, beat, period = dice.pick(
        (mqtt, (2, -2), dice.pick(15, 30, 60, 60, dice.log(5, 300))),
        (mqtt, (2, -2), dice.pick(15, 30, 60, 60, dice.log(5, 300))),
        (imap, dice.pick((-17,), (6, -30, 10, -10)), dice.log(30, 1700)),
        (vary(dice, (400, -170, 80, -60)), dice.pick((6, -2), (-2, 6)), dice.log(10, 120)),
    )
    if greeting:  # TLS adds to each message
        sign_on, beat = (
            tuple(n + (29 if n > 0 else -29) for n in each) for each in (sign_on, beat)
        )
    starts = dice.times(count, dice.log(0.1, 300))
    beats = dice.count(2, min(20, max(3, net.budget // count // 4)))
    restart = starts[-1] + period * (beats + dice.random()) if dice.chance(0.5) else None
    ending, goodbye = any_ending(dice), dice.pick((), (2,), beat[:1])
    for start in starts:
        link = Connection(net, start, dice.choice(clients), server, 1883)
        link.talk(greeting).talk(sign_on)
        for _ in range(beats):
            link.say(beat[0], period).talk(beat[1:])
        if restart is None:
            link.leave_open()
            continue
        wait = max(0, restart - link.time)
        for size in goodbye:
            link.say(size, wait)
        link.close(ending, 0 if goodbye else wait)


def busy_subnet(net: Network) -> None:
    """Every host of a subnet is sent UDP: by pollers, or by the servers that it has asked."""
    dice, count = net.dice, net.budget // 3
    hosts = dice.many.choice(net.hosts(dice.count(20, 250), inside=True), count)
    if dice.chance(0.5):
        pollers, size = dice.many.choice(net.hosts(dice.count(1, 3)), count), dice.count(12, 120)
        times, own = dice.times(count, dice.log(100, 1500)), dice.ports(count)
        asked = net.send(times, pollers, hosts, sport=own, dport=161, payload=size)
        net.serve(net.some(asked, dice.uniform(0.85, 1)), dice.sizes(count, 20, 600)[0])
        return
    # The tap sees only what comes in: answers to look-ups, and QUIC.
    times, own = dice.times(count, dice.log(30, 300)), dice.many.integers(32768, 61000, count)
    is_quic, servers = dice.mask(count, dice.uniform(0.05, 0.4)), net.hosts(200, inside=False)
    senders = np.where(is_quic, dice.many.choice(servers, count), servers[0])
    sizes = np.where(is_quic, 1250, 45 + dice.many.exponential(70, count).astype(int))
    ports = np.where(is_quic, 443, 53)
    sent = net.send(times, senders, hosts, sport=ports, dport=own, payload=sizes)[is_quic]
    for _ in range(12):
        later, sizes = sent["time"] + dice.log(0.001, 0.3), dice.many.integers(25, 1350, len(sent))
        sent = net.some(net.add(sent, time=later, payload=sizes), 0.9)


def monitoring(net: Network) -> None:
    """Tens of known hosts, nearly all of them up, are checked round after round."""
    dice, monitor = net.dice, net.host(inside=True)
    hosts, period = net.hosts(dice.count(5, 80), inside=dice.chance(0.85)), dice.log(5, 300)
    up = dice.mask(len(hosts), dice.uniform(0.85, 1))
    offsets = dice.times(len(hosts), len(hosts) / period * dice.pick(1, dice.log(2, 1000)))
    checks = dice.sample(("ping", "snmp", "tcp"), dice.count(1, 3))
    ports, walk = dice.sample(COMMON_PORTS, dice.count(1, 3)), dice.count(1, 20)
    ending, messages = dice.pick(CLIENT_CLOSES, CLIENT_RESETS), dice.pick((), (-40,), (90, -400))
    for turn in range(60):
        times = offsets + turn * period
        if "ping" in checks:
            net.answer(net.ping(times, monitor, hosts, 56)[up])
        if "snmp" in checks:
            own, sizes = dice.ports(len(hosts)), dice.sizes(len(hosts), 40, 120)
            asked = net.send(times, monitor, hosts, sport=own, dport=161, payload=sizes)
            net.repeat(asked[~up], (1, 2))
            answers = net.serve(asked[up], dice.sizes(int(up.sum()), 50, 1200))
            for _ in range(walk - 1):
                again = net.answer(answers, payload=50)
                answers = net.serve(again, dice.sizes(len(again), 50, 1200))
        for port in ports if "tcp" in checks else ():
            net.repeat(syns(net, times[~up], monitor, hosts[~up], port), (1, 3))
            for time, host in zip(times[up], hosts[up], strict=True):
                Connection(net, time, monitor, host, port).talk(messages).close(ending)
        if turn >= 2 and net.full:
            break


def rest_polling(net: Network) -> None:
    """An app asks a hub for the state of a few things, on a new connection each time."""
    dice, (client, hub) = net.dice, net.pair()
    greeting, ending = dice.pick((), web_greeting(dice)), any_ending(dice)
    queries = [
        (dice.count(80, 500), -dice.count(17, 400), -dice.count(2, 12_000))
        for _ in range(dice.count(1, 6))
    ]
    period, time = dice.log(0.12 * len(queries), 30), 0.0
    while not net.full and time < 7200:
        start, time = time, time + period * dice.uniform(0.98, 1.02)
        for query in queries:
            start = Connection(net, start, client, hub, 80).talk(greeting + query).close(ending)


def telemetry(net: Network) -> None:
    """A program reports readings, whose digits change its sizes, and always gets one receipt."""
    dice, (client, server), time = net.dice, net.pair(), 0.0
    greeting, ending = dice.pick((), (), web_greeting(dice)), any_ending(dice)
    exchanges = [(dice.count(30, 1200), -dice.count(2, 300)) for _ in range(dice.pick(1, 1, 2, 3))]
    # A lone answer of a few bytes would be a broker's refusal.
    exchanges[0] = exchanges[0][0], -dice.count(20, 300)
    port, digits, pause = dice.randrange(7000, 10_000), dice.count(2, 30), dice.log(0.1, 60)
    for number in range(dice.count(40, 400)):
        if number >= 40 and net.full:
            break
        connection = Connection(net, time, client, server, port).talk(greeting)
        for report, receipt in exchanges:
            connection.say(report + dice.randrange(digits)).say(receipt)
        time = connection.close(ending) + pause * dice.uniform(0.9, 1.1)


def log_shipping(net: Network) -> None:
    """Lines or readings go down a connection or two as they come, and nothing comes back."""
    dice, (client, server) = net.dice, net.pair()
    opening, count = dice.pick((), (dice.count(14, 60), -4), web_greeting(dice)), dice.count(1, 3)
    size, rate = dice.count(16, 600), dice.log(1, 200) / count
    for _ in range(count):
        connection = Connection(net, dice.random(), client, server, 514).talk(opening)
        gaps = np.diff(dice.times(min(net.budget // count // 2, round(1200 * rate)), rate))
        for gap, line in zip(gaps, dice.sizes(len(gaps), size, 2 * size), strict=True):
            connection.say(int(line), max(0, float(gap)))
        connection.leave_open()


def windows_lan(net: Network) -> None:
    """Name broadcasts, domain log-ons, file shares, and updates sought from neighbours."""
    dice, (controller, files) = net.dice, net.hosts(2, inside=True).tolist()
    desks, span = net.hosts(dice.count(3, 60), inside=True), dice.log(30, 1800)
    for desk in desks.tolist():
        times = dice.ticks(0, span, span / dice.count(1, 20))
        names = net.send(times, desk, BROADCAST, sport=137, dport=137, payload=50)
        net.repeat(names, (0.75, 1.5))
        own = dice.fresh_ports(len(times))
        net.repeat(
            net.send(times, desk, MDNS_GROUP + 1, sport=own, dport=5355, payload=24), (0.41,)
        )
        look_up(net, times, desk, controller)
        time, neighbours = (
            dice.random() * span,
            dice.many.choice(desks[desks != desk], dice.count(1, 5)),
        )
        net.repeat(syns(net, np.full(len(neighbours), time), desk, neighbours, 7680), (1, 3, 7))
        for port in dice.choices((88, 88, 88, 135, 389, 445, 49667), k=dice.count(3, 20)):
            messages = vary(dice, (250, -200) if port == 88 else (160, -110, 1700, -250, 200, -900))
            connection = Connection(net, time, desk, controller, port).talk(messages)
            time = connection.close(dice.pick(CLIENT_CLOSES, CLIENT_RESETS))
        share = log_in(net, time, desk, files, "smb")
        for _ in range(net.budget // len(desks) // 10):
            share.say(dice.count(90, 400), dice.log(1e-4, 2)).say(-dice.count(76, 8000))
        share.leave_open()


def batch_job(net: Network) -> None:
    """Query after query to a database or a file server, as fast as it answers."""
    dice, (client, server) = net.dice, net.hosts(2, inside=True).tolist()
    pause, workers = dice.log(2e-5, 0.005), dice.count(1, 8)
    queries = [(dice.count(30, 900), dice.count(11, 6000)) for _ in range(dice.count(2, 12))]
    for worker in range(1, workers + 1):
        connection = log_in(net, dice.random(), client, server, dice.pick("mysql", "smb"))
        while net.written < net.budget * worker / workers:
            query, reply = dice.choice(queries)
            connection.say(round(query * dice.log(0.8, 1.25)), pause)
            connection.say(-round(reply * dice.log(0.5, 2)), pause)
        connection.close(any_ending(dice))
