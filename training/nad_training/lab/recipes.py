"""Every recipe by name, and the way from a name and a seed to a scenario."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nad_agent import kinds
from nad_agent.kinds import Kind
from nad_training.lab import impair
from nad_training.lab.dice import Dice
from nad_training.lab.honest import (
    admins,
    bursts,
    devices,
    mail,
    media,
    peers,
    servers,
    transfers,
    web,
)
from nad_training.lab.hostile import floods, lasting_floods, request_floods, scans, spread
from nad_training.lab.hostile.botnet import botnet
from nad_training.lab.hostile.guessing import (
    crowd_guessing,
    form_guessing,
    guess_passwords,
    persistent_guessing,
    scripted_guessing,
    slow_guessing,
)
from nad_training.lab.hostile.slow_dos import slow_dos
from nad_training.lab.network import MDNS_GROUP, Network, Parties
from nad_training.lab.packets import ACK, PSH, Packets
from nad_training.lab.recorded import PROTOCOLS
from nad_training.lab.scenario import Attack, Scenario, label
from nad_training.lab.wire import packet_table

MOST_PACKETS = 40_000
USUAL, LARGE = (800, 15_000), (5000, 36_000)
Writer = Callable[[Network], Parties | None]


@dataclass(frozen=True)
class Recipe:
    write: Writer
    kind: Kind | None = None  # None for honest traffic
    budget: tuple[int, int] = USUAL  # the range of packets that it aims at
    mid_stream: float = 0.12  # the chance that its capture begins late
    least_packets: int = 0  # as in `Attack`


def _recipes(
    kind: Kind | None, *plain: Writer, budget: tuple[int, int] = USUAL, **named: Writer
) -> dict[str, Recipe]:
    writers = {writer.__name__: writer for writer in plain} | named
    return {name: Recipe(writer, kind, budget) for name, writer in writers.items()}


def _refusals_only(net: Network) -> None:
    """A one-way mirror shows only how a scanned or flooded server answers."""
    while not net.written:
        attack = Network(str(net.dice.random()), net.budget)
        if net.dice.chance(0.7):
            scans.port_scan(attack, net.dice.pick("syn", "connect", "stealth", "udp"))
        else:
            floods.syn_flood(attack)
        rows = attack.rows()
        if rows["reply"].sum() >= 20:
            net.add(rows[rows["reply"]], reply=False)


SCENARIOS: dict[str, Recipe] = {
    **_recipes(
        kinds.SCAN,
        scans.slow_port_scan,
        scans.creeping_port_scan,
        scans.creeping_sweep,
        scans.scanner_crowd,
        scans.lan_sweep,
        scans.worm,
        scans.list_scan,
        scans.block_scan,
        scans.range_scan,
        scans.tarpit_scan,
        scans.gentle_sweep,
        scans.browsing_sweep,
        slow_browsing_sweep=partial(scans.browsing_sweep, rates=(0.02, 5)),
        syn_scan=partial(scans.port_scan, method="syn"),
        connect_scan=partial(scans.port_scan, method="connect"),
        stealth_scan=partial(scans.port_scan, method="stealth"),
        udp_scan=partial(scans.port_scan, method="udp"),
        version_scan=partial(scans.port_scan, method="version"),
        ping_sweep=partial(scans.host_sweep, methods=("ping",)),
        tcp_sweep=partial(scans.host_sweep, methods=("syn", "connect", "stealth")),
        udp_sweep=partial(scans.host_sweep, methods=("udp",)),
    ),
    **_recipes(
        kinds.SCAN,
        scans.repeated_scan,
        budget=LARGE,
        full_scan=partial(scans.port_scan, method="syn", rates=(200, 50_000)),
    ),
    **_recipes(
        kinds.FLOOD,
        floods.syn_flood,
        floods.scattered_flood,
        floods.tcp_flood,
        floods.udp_flood,
        floods.broadcast_flood,
        floods.icmp_flood,
        floods.fragment_flood,
        floods.dns_flood,
        lasting_floods.junk_flood,
        lasting_floods.paced_flood,
        request_floods.request_flood,
        request_floods.looping_flood,
        request_floods.keep_alive_flood,
        http_flood=partial(request_floods.connection_flood, web=True),
        connect_flood=partial(request_floods.connection_flood, web=False),
        one_flow_syn_flood=partial(floods.syn_flood, one_flow=True),
        one_flow_tcp_flood=partial(floods.tcp_flood, one_flow=True),
        one_flow_ack_flood=partial(floods.tcp_flood, one_flow=True, flags=(ACK, PSH | ACK)),
        one_flow_udp_flood=partial(floods.udp_flood, one_flow=True),
        one_flow_icmp_flood=partial(floods.icmp_flood, one_flow=True),
    ),
    **_recipes(
        kinds.FLOOD,
        floods.udp_blast,
        spread.spread_flood,
        lasting_floods.message_flood,
        lasting_floods.swamping_flood,
        budget=LARGE,
    ),
    **_recipes(kinds.REFLECTION, spread.spread_reflection, budget=LARGE),
    **_recipes(
        kinds.REFLECTION,
        floods.udp_reflection,
        floods.synack_reflection,
        floods.icmp_reflection,
        floods.reflector_abuse,
    ),
    **_recipes(
        kinds.SLOW_DOS,
        budget=(2000, 30_000),
        slowloris=partial(slow_dos, method="headers"),
        slow_post=partial(slow_dos, method="body"),
        slow_read=partial(slow_dos, method="read"),
        idle_hoarding=partial(slow_dos, method="idle"),
    ),
    **_recipes(
        kinds.BRUTE_FORCE,
        slow_guessing,
        crowd_guessing,
        form_guessing,
        scripted_guessing,
        service_guessing=partial(guess_passwords, services=PROTOCOLS),
        slow_service_guessing=partial(slow_guessing, services=PROTOCOLS),
        crowd_service_guessing=partial(crowd_guessing, services=PROTOCOLS),
        ssh_guessing=partial(guess_passwords, services=("ssh",)),
        text_guessing=partial(guess_passwords, services=("ftp", "ftp", "telnet", "smtp", "pop3")),
        binary_guessing=partial(guess_passwords, services=("mysql", "rdp", "smb", "vnc", "mqtt")),
        telnet_guessing=partial(guess_passwords, services=("telnet",)),
        mqtt_guessing=partial(guess_passwords, services=("mqtt",)),
        redis_guessing=partial(guess_passwords, services=("redis",)),
        web_guessing=partial(guess_passwords, services=("http_basic", "http_form", "https_form")),
        http_guessing=partial(guess_passwords, services=("http_basic", "http_post")),
    ),
    "query_flood": Recipe(
        lasting_floods.query_flood,
        kinds.FLOOD,
        (4 * bursts.MOST_NAMES, MOST_PACKETS),
        least_packets=bursts.MOST_NAMES,
    ),
    "persistent_guessing": Recipe(persistent_guessing, kinds.BRUTE_FORCE, (600, 4000), 0.5),
    "long_sessions": Recipe(mail.long_sessions, None, (600, 4000), 0.5),
    **_recipes(None, devices.fast_polling, budget=(3000, 20_000)),
    **_recipes(None, servers.busy_office, servers.web_server, web.nat_gateway, budget=LARGE),
    **_recipes(
        None,
        web.browsing,
        web.steady_browsing,
        web.proxied_browsing,
        web.offline_apps,
        web.pooled_polling,
        transfers.download,
        transfers.backup,
        transfers.paced_upload,
        transfers.tcp_speed_test,
        transfers.udp_speed_test,
        media.video_call,
        media.camera_stream,
        media.streaming,
        media.udp_tunnel,
        media.game,
        transfers.bittorrent,
        admins.interactive_shell,
        admins.scripted_logins,
        admins.login_jobs,
        admins.path_monitor,
        bursts.site_mirror,
        bursts.ranged_download,
        bursts.api_calls,
        bursts.parallel_fetches,
        bursts.dns_burst,
        bursts.covert_tunnel,
        bursts.lease_offers,
        peers.peer_dialling,
        peers.blocked_pool,
        peers.hole_punching,
        servers.idle_sessions,
        servers.busy_subnet,
        transfers.passive_ftp,
        transfers.ftp_jobs,
        admins.ping,
        admins.traceroute,
        media.ice_checks,
        admins.latency_probing,
        servers.recursive_resolver,
        servers.dns_server,
        servers.dns_client,
        servers.connection_pool,
        servers.batch_job,
        servers.idle_clients,
        servers.monitoring,
        servers.rest_polling,
        servers.telemetry,
        servers.log_shipping,
        servers.windows_lan,
        devices.smart_home,
        devices.power_cut,
        devices.fleet_calls,
        devices.discovery,
        devices.broadcast_search,
        devices.ntp_pool,
        devices.mqtt_publishers,
        devices.cyclic_io,
        mail.service_checks,
        mail.mail_delivery,
        mail_burst=partial(mail.mail_delivery, most_peers=5, rates=(2, 60)),
        mail_jobs=partial(admins.login_jobs, services=("pop3", "imap", "smtp", "ftp")),
        database_jobs=partial(admins.login_jobs, services=("redis", "postgres", "mysql")),
        ssh_jobs=partial(admins.login_jobs, services=("ssh",)),
        sftp_jobs=partial(admins.login_jobs, services=("ssh",), copies_files=True),
        slow_dialling=partial(peers.peer_dialling, rates=(0.01, 1)),
        refusals_only=_refusals_only,
        uplink_down=partial(devices.outage, failures=("silent", "unreachable")),
        dns_down=partial(devices.outage, failures=("dns_silent", "dns_refused", "dns_error")),
        cloud_down=partial(devices.outage, failures=("silent", "refused", "refused", "hang_up")),
        industrial_polling=partial(devices.industrial_polling, persistent=True),
        industrial_reconnects=partial(devices.industrial_polling, persistent=False),
    ),
}

# Left out of the shipped models' training, to stand for a class of the user's own.
EXAMPLES = _recipes(kinds.kind_named("botnet"), botnet)


def generate(name: str, seed: int, clean: bool = False, budget: int | None = None) -> Scenario:
    """One scenario. Unless it is `clean`, its tap may be imperfect.

    `budget` asks for about that many packets, in place of the recipe's own range and the cap.
    """
    return write_scenario(name, (SCENARIOS | EXAMPLES)[name], seed, clean, budget)


def write_scenario(
    name: str, recipe: Recipe, seed: int, clean: bool = False, budget: int | None = None
) -> Scenario:
    limit = None if budget else MOST_PACKETS
    net = Network(f"{name} {seed}", budget or Dice(f"{name} {seed} size").count(*recipe.budget))
    if Dice(f"{name} {seed} pace").chance(0.25):
        net.make_fast()
    parties = recipe.write(net)
    if net.dice.chance(0.35):
        _add_bystanders(net, parties)
    packets = packet_table(net, limit)
    attack = label(net, recipe.kind, parties, packets) if recipe.kind and parties else None
    attack = attack and replace(attack, least_packets=recipe.least_packets)
    if not clean:
        packets = _impair(net.dice, packets, attack, recipe.mid_stream)[:limit]
        attack = attack and attack.seen_in(packets)
    return Scenario(name, packets, (attack,) if attack else (), net.protocol)


def _add_bystanders(net: Network, parties: Parties | None) -> None:
    """Others use the victim, or a host of an honest scenario, from some time before."""
    rows = net.rows()
    server = int(np.ravel(parties[1])[0] if parties else rows["dst"][0])
    if server >= MDNS_GROUP:
        return
    start, end = rows["time"].min() - net.dice.log(1, 120), rows["time"].max()
    servers.visitors(net, server, start, end, net.dice.count(3, 100))


def _impair(dice: Dice, packets: Packets, attack: Attack | None, mid_stream: float) -> Packets:
    if dice.chance(0.12):
        # An attack's replies alone would have no source to label.
        replies = not attack and dice.chance(0.5) and packets["reply"].any()
        packets = impair.one_direction(packets, bool(replies))
    if dice.chance(mid_stream):
        times = packets["time"][attack.sent(packets)] if attack else packets["time"]
        packets = impair.mid_stream(packets, int(times[int(len(times) * dice.random() / 2)]))
    if dice.chance(0.12) and len(packets) > 20:
        packets = impair.drop(packets, dice.log(0.01, 0.3), dice.many)
    if dice.chance(0.06):
        packets = impair.duplicate(packets, dice.pick(1, dice.random()), dice.many)
    if dice.chance(0.06):
        packets = impair.coarse_time(packets, dice.pick(100, 1000, 4000, 10_000, 15_625))
    return packets
