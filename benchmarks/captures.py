"""The captures that the benchmarks read. They are files only, and are never sent."""

import gzip
import shutil
import struct
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from nad_agent.capture.files import CaptureFile
from nad_training.lab import PACKET, Packets, to_pcap
from nad_training.lab.packets import SYN, TCP, UDP
from nad_training.lab.pcap import FILE_HEADER

START = 1_700_000_000_000_000
LONGEST_GAP = 60_000_000
CHUNK = 500_000
SCANNERS = 5000


class Captures:
    def __init__(self, data: Path, folder: Path) -> None:
        self.data, self.folder = data, folder

    def load(self, name: str, packets: int = 2_000_000) -> Path:
        """`office`, `flood`, or one of `HOSTILE`. With `.gz` after the name it is compressed."""
        path = self.folder / f"{packets}-{name}"
        if name.endswith(".gz"):
            plain = self.load(name.removesuffix(".gz"), packets)
            with plain.open("rb") as source, gzip.open(path, "wb", compresslevel=1) as packed:
                shutil.copyfileobj(source, packed)
            plain.unlink()
        elif name in HOSTILE:
            with path.open("wb") as file:
                file.write(FILE_HEADER)
                for first in range(0, packets, CHUNK):
                    numbers = np.arange(first, min(first + CHUNK, packets))
                    file.write(to_pcap(HOSTILE[name](numbers))[len(FILE_HEADER) :])
        else:
            tool = [sys.executable, self.data / "tools/make_load.py"]
            subprocess.run([*tool, name, path, "--packets", str(packets)], check=True)
        return path

    def real(self) -> Path:
        """Every Ethernet capture of the labelled set, one after another in time."""
        path, start = self.folder / "real", START
        with path.open("wb") as file:
            file.write(FILE_HEADER)
            for part in sorted((self.data / "data/traffic").glob("*/*.pcap.gz")):
                latest = 0
                for data, index, _ in CaptureFile(str(part)).batches():
                    for time, offset, captured, wire, *_ in index[index["link"] == 1].tolist():
                        start, latest = start + min(max(time - latest, 0), LONGEST_GAP), time
                        file.write(struct.pack("<4I", *divmod(start, 10**6), captured, wire))
                        file.write(data[offset : offset + captured])
        return path


def _table(numbers: np.ndarray, sources: np.ndarray, targets: np.ndarray, gap: int) -> Packets:
    packets = np.zeros(len(numbers), PACKET)
    packets["time"] = START + numbers * gap
    for name, hosts in (("src", sources), ("dst", targets)):
        words = np.zeros((len(numbers), 4), ">u4")
        words[:, 2], words[:, 3] = 0xFFFF, hosts
        packets[name] = words.view("V16")[:, 0]
    packets["proto"], packets["sport"], packets["dport"] = UDP, 40000, 9000
    return packets


def _hosts(numbers: np.ndarray) -> Packets:
    """Every packet is between two hosts never seen before."""
    return _table(numbers, 0x0A000000 + numbers, 0xF0000000 + numbers, gap=200)


def _fragments(numbers: np.ndarray) -> Packets:
    """Later fragments of datagrams that never begin."""
    packets = _table(numbers, 0x0A000000 + numbers // 16, np.full(len(numbers), 0xC0000201), gap=50)
    packets["fragment_id"], packets["fragment_offset"] = numbers % 65536, 1480
    packets["more_fragments"], packets["payload"] = True, 1480
    return packets


def _incidents(numbers: np.ndarray) -> Packets:
    """Thousands of hosts, each scanning the ports of another."""
    scanner = numbers % SCANNERS
    packets = _table(numbers, 0x0A000000 + scanner, 0x0A800000 + scanner, gap=200)
    packets["proto"], packets["flags"] = TCP, SYN
    packets["dport"] = 1 + numbers // SCANNERS
    return packets


HOSTILE: dict[str, Callable[[np.ndarray], Packets]] = {
    "hosts": _hosts,
    "fragments": _fragments,
    "incidents": _incidents,
}
