"""Retransmissions, round trips, and a connection's life across rows."""

import pytest

from support.captures import CLIENT, at, directions, down, handshake, meter, tcp, up

SEGMENTS = {  # after the handshake, as time, sequence number and size; then how many were resent
    "in order": ([(1, 101, 10), (2, 111, 10)], 0),
    "resent": ([(1, 101, 10), (2, 101, 10)], 1),
    "resent with more": ([(1, 101, 10), (2, 101, 30)], 1),
    "overtaken": ([(1, 111, 10), (1.001, 101, 10)], 0),
    "lost before the sensor": ([(1, 111, 10), (1.5, 101, 10)], 1),
    "keep-alives": ([(1, 101, 10), (2, 110, 1), (3, 110, 0)], 0),
}


@pytest.mark.parametrize("name", SEGMENTS)
def test_retransmissions(name):
    segments, resent = SEGMENTS[name]
    data = [at(time, up(tcp("A", seq, 501, size))) for time, seq, size in segments]
    assert meter(handshake() + data).rows[0]["Fwd TCP Retrans. Count"] == resent


def test_sequence_numbers_wrap():
    frames = [at(n, up(tcp("A", seq, 1, 10))) for n, seq in enumerate((2**32 - 5, 5, 2**32 - 5))]
    assert meter(frames).rows[0]["Fwd TCP Retrans. Count"] == 1


def test_a_repeat_blanks_only_the_leg_that_it_makes_ambiguous():
    syn, syn_ack, ack = handshake()
    syn_before = syn._replace(time=syn.time - 1_000_000)
    syn_ack_again, late_ack = (f._replace(time=f.time + 1_000_000) for f in (syn_ack, ack))
    legs = [
        [meter(frames).rows[0][name] for name in ("SynAck RTT", "AckDat RTT", "TCP RTT")]
        for frames in (
            [syn, syn_ack, ack],
            [syn_before, syn, syn_ack, ack],
            [syn, syn_ack, syn_ack_again, late_ack],
        )
    ]
    assert legs == [[10_000, 2000, 12_000], [None, 2000, None], [10_000, None, None]]


def test_a_syn_ack_that_answers_another_syn_times_nothing():
    (row,) = meter([at(0, up(tcp("S", 100))), at(1, down(tcp("SA", 500, 999)))]).rows
    assert row["SynAck RTT"] is None


def test_both_ends_may_open_at_once():
    opening = [up(tcp("S", 100)), down(tcp("S", 500)), up(tcp("SA", 100, 501))]
    assert directions(meter([at(0, packet) for packet in opening]).rows) == [(2, 1)]


@pytest.mark.parametrize(("silence", "is_remembered"), [(200, True), (1800, True), (2000, False)])
def test_an_open_connection_keeps_its_client_through_a_silence(silence, is_remembered):
    _, later = meter([*handshake(), at(silence, down(tcp("A", 501, 101, 10)))]).rows
    assert (later["Src IP"] == CLIENT) == is_remembered
    assert later["Total Connection Flow Time"] == is_remembered * silence * 10**6
