"""Honest traffic that people cause: browsing, transfers, calls, games and remote shells."""

import numpy as np

from nad_training.lab.dice import Integers, Times
from nad_training.lab.network import MEDIA_GROUP, Network
from nad_training.lab.packets import ACK, FIN, HOST_UNREACHABLE, PSH, TIME_EXCEEDED
from nad_training.lab.protocols import LOGINS, TLS, fetch, look_up, syns, vary, visit, web_greeting
from nad_training.lab.tcp import CLIENT_CLOSES, SERVER_CLOSES, Connection, any_ending


def load_page(net: Network, time: float, client: int, sites: int) -> None:
    dice, servers = net.dice, net.hosts(sites, inside=False).tolist()
    starts = time + dice.many.exponential(dice.log(0.2, 3), sites)
    look_up(net, np.repeat(starts, dice.count(1, 3)) - 0.05, client, net.resolver)
    for start, server in zip(starts, servers, strict=True):
        for _ in range(dice.pick(1, 1, 1, 2, 6)):
            opened = start + dice.random() / 20
            if dice.chance(0.12):  # opened in advance and never used
                spare = Connection(net, opened, client, server, 443).talk(web_greeting(dice))
                spare.close(any_ending(dice), dice.log(5, 60))
            else:
                visit(net, opened, client, server, 40_000)
    blocked = dice.mask(sites, dice.pick(0, 0, 0.1))
    failed = syns(net, starts[blocked], client, net.hosts(int(blocked.sum()), inside=False), 443)
    net.repeat(failed, net.stack(client).retries[:3])


def browsing(net: Network) -> None:
    client, time, pace = net.host(inside=True), 0.0, net.dice.log(0.5, 40)
    while not net.full:
        load_page(net, time, client, net.dice.count(2, 80))
        time += net.dice.expovariate(1 / pace)


def nat_gateway(net: Network) -> None:
    """Many people behind one address, some of them at the same few servers."""
    dice, gateway = net.dice, net.host()
    popular, time, rate = net.hosts(dice.count(1, 10)).tolist(), 0.0, dice.log(2, 100)
    while not net.full:
        time += dice.expovariate(rate)
        if dice.chance(0.15):
            load_page(net, time, gateway, dice.count(1, 20))
        else:
            visit(net, time, gateway, dice.choice(popular))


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


def _video(net: Network, packets: int) -> tuple[Times, Integers]:
    """Times and sizes: each frame is a burst of full packets and a remainder."""
    dice = net.dice
    rate, full = dice.pick(10, 15, 25, 30, 60), dice.pick(1100, 1200, 1316, 1400)
    usual = dice.log(2e5, 2e7) / 8 / rate
    frames = usual * dice.many.lognormal(0, 0.4, max(2, int(packets / (usual / full + 1))))
    frames[:: 2 * rate] *= 4  # key frames
    pieces = (frames // full + 1).astype(int)
    frame = np.repeat(np.arange(len(frames)), pieces)
    index = np.arange(len(frame)) - (pieces.cumsum() - pieces)[frame]
    gap = dice.pick(full / net.bytes_per_second, 1 / rate / pieces[frame])
    sizes = np.clip(frames[frame] - index * full, 40, full).astype(int)
    return frame / rate + index * gap + dice.many.random(len(frames))[frame] / 500, sizes


def video_call(net: Network) -> None:
    dice, caller, peer = net.dice, net.host(inside=True), net.host()
    fetch(net, -1, caller, net.host(inside=False)).leave_open()
    hello = net.send(np.zeros(1), caller, peer, sport=dice.ports(1), dport=3478, payload=100)
    for side in hello, net.answer(hello):
        times, sizes = _video(net, net.budget // 3)
        voice = dice.ticks(0, min(times[-1], net.budget / 300), 0.02)
        if dice.chance(0.75):
            net.add(np.repeat(side, len(times)), time=times + 0.5, payload=sizes)
        net.add(
            np.repeat(side, len(voice)), time=voice + 0.5, payload=dice.sizes(len(voice), 40, 200)
        )


def camera_stream(net: Network) -> None:
    """One-way video: to a group, over RTP after an RTSP dialogue, or inside the connection."""
    dice, (viewer, camera) = net.dice, net.pair()
    times, sizes = _video(net, net.budget)
    style = dice.pick("multicast", "rtp", "rtp", "pushed", "tcp")
    if style in {"rtp", "tcp"}:
        control = Connection(net, 0, viewer, camera, 554)
        control.talk(vary(dice, (120, -150, 170, -700, 200, -190, 160, -170))).leave_open()
        times += control.time
        if style == "tcp":
            for gap, size in zip(np.diff(times).tolist(), sizes.tolist(), strict=False):
                control.say(-size, max(0, gap))
            return
        reports = dice.ticks(times[0], times[-1], 5)
        net.serve(net.send(reports, camera, viewer, sport=6971, dport=5005, payload=56), 32)
    if style == "multicast":
        viewer, sizes = MEDIA_GROUP, dice.pick(sizes, np.full(len(sizes), 1316))
    net.send(times, camera, viewer, sport=6970, dport=5004, payload=sizes)


def watch(net: Network, start: float, viewer: int, packets: int) -> None:
    """Video on demand: a chunk every few seconds."""
    dice, limit = net.dice, net.written + packets
    connection = fetch(net, start, viewer, net.host(inside=False))
    period, chunk = dice.uniform(2, 10), dice.log(1e5, 2e6)
    while net.written < limit:
        connection.say(dice.randint(400, 900), period).say(-int(chunk * dice.uniform(0.6, 1.4)))
    connection.close(any_ending(dice))


def streaming(net: Network) -> None:
    watch(net, 0, net.host(inside=True), net.budget)


def udp_tunnel(net: Network) -> None:
    """A VPN or QUIC: one flow of full packets one way and small ones back."""
    dice, (client, server) = net.dice, net.pair()
    hello = net.send(np.zeros(1), client, server, sport=dice.ports(1), dport=443, payload=1200)
    heavy, count = dice.pick(hello, *[net.answer(hello)] * 2), net.budget * 2 // 3
    full = dice.mask(count, dice.uniform(0.4, 1))
    sizes = np.where(full, dice.randint(1200, 1440), dice.many.integers(60, 1200, count))
    times = 0.7 + dice.times(count, dice.log(10, 60_000))
    data = net.add(np.repeat(heavy, count), time=times, payload=sizes)[:: dice.count(1, 10)]
    net.serve(data, dice.sizes(len(data), 30, 130))


def game(net: Network) -> None:
    dice, player, server = net.dice, net.host(inside=True), net.host(inside=False)
    count = net.budget // 2
    times = dice.ticks(0, count / (rate := dice.log(15, 128)), 1 / rate)
    sizes = dice.sizes(len(times), 30, 250)
    moves = net.send(times, player, server, sport=dice.ports(1), dport=27015, payload=sizes)
    net.serve(moves, dice.sizes(len(moves), 60, 1200), dice.random() / rate)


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


def ice_checks(net: Network) -> None:
    """Before a call, every pair of candidate addresses is tried; most lead nowhere."""
    dice, caller = net.dice, net.host(inside=True)
    candidates, count = net.hosts(dice.count(1, 8)), dice.count(6, 100)
    ports = {"sport": 50000 + np.arange(count) % 3, "dport": dice.fresh_ports(count)}
    times, peers = dice.times(count, dice.log(10, 1000)), dice.many.choice(candidates, count)
    checks = net.send(times, caller, peers, payload=dice.pick(4, 24, 52, 100), **ports)
    net.serve(checks[:: dice.count(4, 50)], 64)
    net.repeat(checks[1::2], (0.1, 0.3, 0.7, 1.5, 3.1))
    voice = dice.ticks(2, 2 + net.budget / 100, 0.02)
    sizes = dice.sizes(len(voice), 40, 200)
    net.serve(net.add(np.repeat(checks[:1], len(voice)), time=voice, payload=sizes), sizes[::-1])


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


def proxied_browsing(net: Network) -> None:
    """Every request of a page goes to one proxy or CDN, on connections opened in a burst."""
    dice, (client, proxy) = net.dice, net.pair()
    time, pace, largest = 0.0, dice.log(1, 60), dice.count(3000, 100_000)
    while not net.full:
        for start in time + dice.many.exponential(dice.log(0.05, 3), dice.count(4, 80)):
            if dice.chance(0.25):  # lost the race to another connection
                spare = Connection(net, start, client, proxy, 443).talk(TLS[: dice.pick(0, 2, 4)])
                spare.close(any_ending(dice), dice.log(0.001, 10))
            else:
                visit(net, start, client, proxy, largest)
        time += dice.expovariate(1 / pace)


def offline_apps(net: Network) -> None:
    """A phone or laptop with no uplink: each of its apps keeps trying each of its servers."""
    dice, client = net.dice, net.host(inside=True)
    servers = net.hosts(dice.count(10, 150), inside=False)
    servers[1::3] = servers[::3][: len(servers[1::3])] ^ 1  # a service has addresses side by side
    ports = dice.many.choice([443, 443, 443, 443, 443, 80, 5223, 5228, 993], len(servers))
    count, failure = dice.count(30, 600), dice.pick("silent", "silent", "silent", "refused", "icmp")
    for _ in range(dice.pick(0, dice.count(1, 20))):
        visit(net, -dice.log(1, 300), client, int(dice.choice(servers.tolist())))
    times = dice.times(count, dice.log(0.03, 3))
    chosen = (len(servers) * dice.many.random(count) ** dice.uniform(1, 2)).astype(int)
    tries = syns(net, times, client, servers[chosen], ports[chosen])
    if failure == "refused":
        net.refuse(tries)
    elif failure == "icmp":
        net.icmp_error(net.some(tries, dice.random()), code=HOST_UNREACHABLE, src=net.router)
    if failure != "refused":
        for delay in net.stack(client).retries[: dice.count(1, 6)]:
            net.repeat(tries := net.some(tries, dice.uniform(0.6, 1)), (delay,))
    stale = dice.mask(count, dice.pick(0, dice.random() / 2))  # connections from before
    sizes = dice.sizes(int(stale.sum()), 20, 600) * dice.mask(int(stale.sum()), 0.5)
    own, flags = dice.fresh_ports(len(sizes)), np.where(sizes, PSH | ACK, FIN | ACK)
    last_words = net.send(
        times[stale],
        client,
        servers[chosen[stale]],
        sport=own,
        dport=443,
        flags=flags,
        payload=sizes,
    )
    net.repeat(last_words, (0.3, 0.9, 2, 4.5, 9)[: dice.count(1, 5)])
    look_up(net, times[:: dice.count(1, 20)] - 0.05, client, net.resolver, dice.pick(0, 1))
