"""The stream of hellos, against TShark, the RFCs' vectors and JA4's own example."""

import random
import subprocess
import sys
from hashlib import sha256
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nad_agent.streams.hellos import HELLOS
from nad_agent.streams.lookups import LOOKUPS, RESOLUTIONS, name_text
from nad_agent.streams.recent_frames import RECENT_FRAMES, FrameKeeper
from support import lookups as dns
from support.captures import pcap, read_frames
from support.fuzzing import mutated
from support.hellos import (
    QUIC_1,
    QUIC_2,
    client_hello,
    codes,
    crypto_frame,
    initial,
    long_hello,
    server_name,
    tcp_frame,
    tls_records,
    udp_frame,
    vector,
)
from support.lookups import records
from support.tshark import tshark_fields

ID = bytes.fromhex("8394c8f03e515708")
NAME = b"shop.example.co.uk"
# The CRYPTO frame of appendix A.2 in RFC 9001 and RFC 9369.
RFC_FRAME = bytes.fromhex(
    "060040f1010000ed0303ebf8fa56f12939b9584a3896472ec40bb863cfd3e86804fe3a47f06a2b69484c000004"
    "13011302010000c000000010000e00000b6578616d706c652e636f6dff01000100000a00080006001d00170018"
    "00100007000504616c706e000500050100000000003300260024001d00209370b2c9caa47fbabaf4559fedba75"
    "3de171fa71f50f1ce15d43e994ec74d748002b0003020304000d0010000e040305030603020308040805080600"
    "2d00020101001c00024001003900320408ffffffffffffffff05048000ffff07048000ffff0801100104800075"
    "300901100f088394c8f03e51570806048000ffff"
)


def read(frames, **settings):
    return [
        (hello["name"][: hello["length"]].tobytes(), hello["ja4"].tobytes().strip(b"\0").decode())
        for hello in records(HELLOS, frames, **settings)
    ]


def names(frames):
    return [name for name, _ in read(frames)]


def ja4_tail(ciphers, extensions, algorithms):
    """The two hashes, from TShark's lists."""

    def listed(text):
        found = [f"{int(code, 0):04x}" for code in text.split(",") if code]
        return [code for code in found if not (code[:2] == code[2:] and code[1] == "a")]

    kinds = sorted(kind for kind in listed(extensions) if kind not in ("0000", "0010"))
    second = "_".join(filter(None, (",".join(kinds), ",".join(listed(algorithms)))))
    texts = ",".join(sorted(listed(ciphers))), second
    return "_".join(sha256(text.encode()).hexdigest()[:12] for text in texts)


def test_hard_handshakes_read_as_tshark_reads_them(shared, tmp_path):
    frames = []
    for day, path in enumerate(sorted((shared / "data/hellos").glob("*.gz"))):
        own = read_frames(path)
        frames += [f._replace(time=f.time - own[0].time + (day + 1) * 10**11) for f in own]
    expected, fields = set(), ("ciphersuite", "extension.type", "sig_hash_alg")
    for link in {frame.link for frame in frames}:
        capture = tmp_path / "hellos.pcap"
        capture.write_bytes(pcap([frame for frame in frames if frame.link == link]))
        for name, ciphers, kinds, algorithms in tshark_fields(
            capture,
            "tls.handshake.type == 1",
            *(f"tls.handshake.{field}" for field in ("extensions_server_name", *fields)),
            occurrence="a",
        ):
            # TShark lists the algorithms of delegated credentials too.
            is_plain = "34" not in kinds.split(",")
            expected.add(
                (name.encode(), ja4_tail(ciphers, kinds, algorithms)[: 12 + 13 * is_plain])
            )
    found = read(frames)
    assert len(expected) >= 9
    for name, tail in expected:
        is_retried = not name  # the hello after a HelloRetryRequest is not read
        assert any(n == name and (is_retried or ja4[11:].startswith(tail)) for n, ja4 in found)


@pytest.mark.parametrize(
    ("version", "start", "tag"),
    [
        (
            QUIC_1,
            "c000000001088394c8f03e5157080000449e7b9aec34",
            "e221af44860018ab0856972e194cd934",
        ),
        (
            QUIC_2,
            "d76b3343cf088394c8f03e5157080000449ea0c95e82",
            "a18b2faa745b6fe189cf772a9f84cbfc",
        ),
    ],
)
def test_the_initials_of_the_rfcs(version, start, tag):
    packet = initial(RFC_FRAME, ID, version=version)
    assert packet.hex().startswith(start)
    assert packet.hex().endswith(tag)
    [(name, ja4)] = read([udp_frame(0, packet)])
    assert (name, ja4[:10]) == (b"example.com", "q13d0211an")


def test_the_example_of_ja4_in_any_order_and_with_grease():
    ciphers = [0x0A0A, 0x1301, 0x1302, 0x1303, 0xC02B, 0xC02F, 0xC02C, 0xC030, 0xCCA9, 0xCCA8]
    ciphers += [0xC013, 0xC014, 0x009C, 0x009D, 0x002F, 0x0035]
    plain = (0x1A1A, 0x1B, 0x33, 0x4469, 0x17, 0x2D, 0x05, 0x23, 0x12, 0xFF01, 0x0B, 0x0A, 0x15)
    extensions = [
        *((kind, b"") for kind in plain),
        server_name(NAME),
        (16, vector(b"\2h2\x08http/1.1")),
        (13, vector(codes(0x0403, 0x0804, 0x0401, 0x0503, 0x0805, 0x0501, 0x0806, 0x0601))),
        (43, vector(codes(0x2A2A, 0x0304, 0x0303), 1)),
    ]
    frames = []
    for port in range(2000, 2005):
        random.Random(port).shuffle(extensions)
        frames.append(tcp_frame(0, 1, tls_records(client_hello(extensions, ciphers)), port=port))
    assert read(frames) == 5 * [(NAME, "t13d1516h2_8daaf6152771_e5627efa2ab1")]


@pytest.mark.parametrize(
    ("extensions", "start"),
    [([], "t12i020000_"), ([(16, vector(b"\2\x30\xab"))], "t12i02013b_")],
)
def test_ja4_of_a_hello_with_nothing_to_hash(extensions, start):
    [(name, ja4)] = read([tcp_frame(0, 1, tls_records(client_hello(extensions)))])
    assert (name, ja4[:11], ja4[-12:]) == (b"", start, "0" * 12)


def test_a_name_is_given_as_a_look_up_gives_it():
    frames = [tcp_frame(0, 1, tls_records(long_hello(b"Shop.Example.co.uk.", 10)))]
    frames += [tcp_frame(1, 1, tls_records(long_hello(b"cloudflare-ech.com", 10)), port=2000)]
    hello, cover = records(HELLOS, frames)
    assert hello["domains"] == records(LOOKUPS, dns.look_up(0, NAME.decode()))[0]["domains"]
    assert name_text(hello, hello["domains"]["domain_at"]) == "example.co.uk"
    assert (hello["is_cover"], cover["is_cover"]) == (0, 1)


@given(st.integers(100, 7000), st.integers(40, 9000), st.randoms(use_true_random=False))
def test_tls_in_any_segments_and_records_gives_one_hello(size, record_size, chance):
    stream = tls_records(long_hello(NAME, size), record_size)
    cuts = {0, len(stream), *(chance.randrange(len(stream)) for _ in range(chance.randrange(12)))}
    pieces = [(start, stream[start:stop]) for start, stop in pairwise(sorted(cuts))]
    pieces += chance.sample(pieces, 1)
    chance.shuffle(pieces)
    first = 2**32 - 50
    frames = [tcp_frame(0, first - 1, flags=0x02)]
    frames += [tcp_frame(0.1 * n, first + at, piece) for n, (at, piece) in enumerate(pieces, 1)]
    assert read(frames) == read([tcp_frame(0, 1, stream)]) != []


@given(st.sampled_from([QUIC_1, QUIC_2]), st.randoms(use_true_random=False))
def test_scrambled_quic_gives_one_hello(version, chance):
    hello = long_hello(NAME)
    cuts = {*range(0, len(hello), 90), len(hello), *chance.sample(range(len(hello)), 9)}
    pieces = [b"\1\0\0" + crypto_frame(a, hello[a:b]) for a, b in pairwise(sorted(cuts))]
    chance.shuffle(pieces)
    acknowledgement = b"\2\5\0\1\0\0\0"
    packets = [
        initial(
            acknowledgement + b"".join(pieces[n::3]),
            ID,
            version=version,
            packet_number=n,
            sent_id=b"the server's" if n else None,
        )
        for n in (0, 1, 2, 2)
    ]
    assert names([udp_frame(0.1 * n, packet) for n, packet in enumerate(packets)]) == [NAME]


def test_a_retry_changes_the_keys_and_a_socket_may_serve_another_connection():
    hello, other = long_hello(NAME), crypto_frame(0, long_hello(b"other.example", 10))
    halves = crypto_frame(0, hello[:900]), crypto_frame(900, hello[900:])
    packets = [initial(halves[0], ID), *(initial(h, b"retried!", token=b"t") for h in halves)]
    frames = [udp_frame(0.1 * n, packet) for n, packet in enumerate(packets)]
    frames += [udp_frame(5, packets[1]), udp_frame(9, initial(other, b"another!"))]
    assert names(frames) == [NAME, b"other.example"]


def test_a_hello_after_starttls_is_read_and_one_after_a_retry_request_is_not():
    hello = tls_records(long_hello(NAME, 10))
    frames = [tcp_frame(0, 1, b"STARTTLS\r\n"), tcp_frame(1, 11, hello)]
    assert names([*frames, tcp_frame(2, 11 + len(hello), hello)]) == [NAME]


def test_a_cut_hello_gives_its_name_but_no_fingerprint():
    frame = tcp_frame(0, 1, tls_records(client_hello([server_name(NAME), (51, bytes(900))])))
    assert read([frame._replace(data=frame.data[:256])]) == [(NAME, "")]


@pytest.mark.parametrize("forges", [False, True])
def test_floods_of_initials_and_pieces_hide_no_other_client(forges):
    def honest(second):
        stream, port = tls_records(long_hello(NAME)), 2000 + int(second)
        packet = initial(crypto_frame(0, long_hello(NAME, 10)), ID)
        return [
            udp_frame(second, packet, port=port),
            tcp_frame(second, 1, stream[:1400], port=port),
            tcp_frame(second + 0.001, 1401, stream[1400:], port=port),
        ]

    junk, piece = initial(crypto_frame(0, long_hello(b"a.b", 10)), ID), b"\x16\3\1\7\0\1\0\7\0"
    frames = honest(0) + honest(4) + honest(5.9)
    for n in range(10_000):
        client = f"10.9.{n >> 8}.{n & 255}" if forges else "10.9.0.1"
        frames.append(udp_frame(5 + n / 10_000, junk, port=1024 + n, client=client))
        frames.append(tcp_frame(5 + n / 10_000, 1, piece, port=1024 + n, client=client))
    found = names(sorted(frames))
    assert found.count(NAME) == 6
    assert 500 < found.count(b"a.b") < 2500


@pytest.mark.parametrize("seed", range(3))
def test_damaged_hellos_give_only_sound_records(seed):
    chance, frames = random.Random(seed), []
    for n in range(1500):
        hello = mutated(RFC_FRAME[4:], chance, 250)
        in_quic = mutated(crypto_frame(0, hello), chance, 8) if n % 3 else crypto_frame(0, hello)
        packet = initial(in_quic, ID)
        frames.append(udp_frame(n, packet if n % 5 else mutated(packet, chance, 30), port=n))
        frames.append(tcp_frame(n, 1, tls_records(hello, chance.randint(1, 300)), port=n))
    found = read(frames)
    assert len(found) > 300
    assert all(len(name) <= 253 and len(ja4) in (0, 36) and ja4.isascii() for name, ja4 in found)


def test_no_hello_is_read_without_names():
    assert read([udp_frame(0, initial(RFC_FRAME, ID))], names=False) == []


def test_the_frames_kept_for_incidents_hold_no_hello():
    frames = [tcp_frame(0, 1, tls_records(RFC_FRAME[4:])), udp_frame(1, initial(RFC_FRAME, ID))]
    keeper = FrameKeeper(RECENT_FRAMES)
    keeper.keeps_names = True
    kept = records(RECENT_FRAMES._replace(reader=lambda *_: keeper), frames)
    assert [frame["captured"] for frame in kept[-2:]] == [54, 42]


def test_cryptography_is_loaded_only_at_the_first_initial(tmp_path):
    script = """if 1:
        import sys
        from nad_agent.capture.files import CaptureSet
        from nad_agent.sensor import Sensor
        from nad_agent.settings import SensorSettings
        from nad_agent.streams.hellos import HELLOS
        class Tap:
            streams, observe = [HELLOS], id
        sensor = Sensor(SensorSettings(()), print, taps=[Tap])
        for path in sys.argv[1:]:
            for frames in CaptureSet([path]).batches():
                sensor.feed(frames)
            print("cryptography" in sys.modules)"""
    (tmp_path / "a").write_bytes(pcap([tcp_frame(0, 1, tls_records(long_hello(NAME)))]))
    (tmp_path / "b").write_bytes(pcap([udp_frame(1, initial(RFC_FRAME, ID))]))
    command = [sys.executable, "-c", script, "a", "b"]
    assert subprocess.check_output(command, cwd=tmp_path).split() == [b"False", b"True"]


def test_hints_in_https_records_are_addresses_as_tshark_reads_them(tmp_path):
    hints = codes(1) + vector(b"\2h2") + codes(4) + vector(bytes([192, 0, 2, 1, 192, 0, 2, 2]))
    hints += codes(5) + vector(bytes(9)) + codes(6) + vector(b"\x20\1" + bytes(13) + b"\7")
    answers = [dns.resource(dns.HTTPS, b"\0\1" + dns.labels("cdn.example") + hints)]
    frames = dns.look_up(0, "shop.example", dns.HTTPS, answers)
    (tmp_path / "dns.pcap").write_bytes(pcap(frames))
    fields = (f"dns.svcb.svcparam.ipv{version}hint.ip" for version in (4, 6))
    [row] = tshark_fields(tmp_path / "dns.pcap", "dns.svcb.svcparam", *fields, occurrence="a")
    given = records(RESOLUTIONS, frames)
    assert dns.texts(given["address"]) == ",".join(row).split(",")
    assert [name_text(record) for record in given] == 3 * ["shop.example"]
    assert dns.texts(records(LOOKUPS, frames)["address"])[1] == "192.0.2.1"
    for size in range(len(frames[1].data)):
        cut = frames[1]._replace(data=frames[1].data[:size])
        found = dns.texts(records(RESOLUTIONS, [cut])["address"])
        assert found == dns.texts(given["address"])[: len(found)]
