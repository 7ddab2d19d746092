"""Whatever a few stations say, the table stays whole and batches do not matter."""

import random
from ipaddress import IPv4Address

import pytest

from nad_agent.outputs import eve
from nad_training.lab import link_frames as frames
from nad_training.lab.link import Link
from nad_training.lab.link_frames import Station
from support.link import converse, frames_of, internet, watch


def chatter(seed):
    chance = random.Random(seed)
    link = Link(str(seed), epoch=chance.choice((0, 1.7e9)))
    macs = [link.router.mac, *(link.new_mac() for _ in range(chance.choice((2, 5, 30))))]
    addresses = [link.router.ipv4 + number for number in range(chance.choice((3, 8, 60)))]
    addresses += [IPv4Address(0), IPv4Address("169.254.0.1")]
    time = 0
    for _ in range(400):
        time += chance.choice((0, 0, 0.1, 1, 1, 8, 8, 100, 5000 * (seed % 2)))
        one, other = (
            Station(chance.choice(macs), chance.choice(addresses), chance.choice("ab"))
            for _ in "12"
        )
        said = (
            frames.arp_request(one, other.ipv4),
            frames.arp_reply(one, other),
            frames.neighbour_solicitation(one, other.ipv6),
            frames.neighbour_advertisement(one, other),
            frames.router_advertisement(one, chance.choice(("fd00::", "fd01::"))),
            frames.dhcp_request(one._replace(mac=link.new_mac()), frames.DISCOVER, other.mac),
            frames.dhcp_reply(one, other, frames.ACK, one),
        )
        if frame := chance.choices((*said, None), (6, 4, 1, 1, 1, 1, 1, 3))[0]:
            link.send(time, frame[:6] + chance.choice((one.mac,) * 9 + (other.mac,)) + frame[12:])
        else:
            converse(link, time, one, chance.choice((other, internet(link))))
    return frames_of(link)


@pytest.mark.parametrize("seed", range(10))
def test_random_chatter(seed, tmp_path):
    said = chatter(seed)
    whole, single = watch(said, state=tmp_path), watch(said, batch_size=1)
    assert (whole.alerts, whole.notices) == (single.alerts, single.notices)
    assert whole.alerts
    assert all(map(eve.encode, whole.alerts))
    assert whole.records == single.records == watch([], state=tmp_path).records
    addresses = [address for each in whole.records for address in each.addresses]
    macs = [each.mac for each in whole.records if each.mac]
    assert len(set(addresses)) == len(addresses)
    assert len(set(macs)) == len(macs)
    watch(said, state=tmp_path)  # on top of what was learned, with the clock set back
