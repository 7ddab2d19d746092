"""What a full flow table sheds."""

from support.captures import (
    CLIENT,
    Metering,
    at,
    directions,
    handshake,
    meter,
    syn_flood,
    tcp,
    udp,
    up,
)

CAPACITY = 256


def connections(count, seconds=0):
    return [f for n in range(count) for f in handshake(seconds + n / 50, port=1000 + n)]


def test_half_open_flows_go_first_and_are_still_written():
    data = [at(9, up(tcp("A", 101, 501, 10), port=1000 + number)) for number in range(50)]
    result = meter(connections(50) + syn_flood(5000, seconds=2) + data, max_flows=CAPACITY)
    assert directions(row for row in result.rows if row["Src IP"] == CLIENT) == [(3, 1)] * 50
    assert len(result.rows) == 5050
    assert result.summary.evicted_flows == 5050 - CAPACITY
    assert [row["Src IP"] for row in result.rows[:3]] == ["10.0.0.0", "10.0.0.1", "10.0.0.2"]


def test_new_connections_still_open_in_a_table_full_of_old_ones():
    result = meter(connections(40), max_flows=16)
    assert directions(result.rows) == [(2, 1)] * 40
    assert [row["Src Port"] for row in result.rows] == list(range(1000, 1040))


def test_written_flows_make_room_before_any_row_is_cut_short():
    frames = syn_flood(CAPACITY) + [at(130, up(udp(), port=port)) for port in range(CAPACITY)]
    assert meter(frames, max_flows=CAPACITY).summary.evicted_flows == 0


def test_the_table_never_grows_past_its_cap():
    metering = Metering(max_flows=CAPACITY).feed(syn_flood(3000))
    assert metering.sensor.summary().open_flows == CAPACITY


def test_output_does_not_depend_on_the_hash_key():
    """Each table draws its own."""
    frames = sorted(connections(30) + syn_flood(2000, gap=0.1))
    first, *others = (meter(frames, max_flows=64).rows for _ in range(3))
    assert others == [first, first]


def test_a_flood_takes_half_of_a_large_table_and_leaves_connections_whole():
    data = [at(9, up(tcp("A", 101, 501, 10), port=1000 + number)) for number in range(50)]
    metering = Metering(max_flows=140_000).feed(connections(50) + syn_flood(75_000, seconds=2))
    summary = metering.feed(data).sensor.summary()
    assert (summary.open_flows, summary.evicted_flows) == (50 + 70_000, 5000)


def test_a_scan_of_every_port_fits_in_a_table_that_is_just_large_enough():
    summary = Metering(max_flows=65_536).feed(syn_flood(65_535)).sensor.summary()
    assert (summary.open_flows, summary.evicted_flows) == (65_535, 0)
