"""Hosts in network namespaces of the test's own. No packet can leave them."""

import ctypes
import fcntl
import os
import select
import socket
import struct
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from support.collectors import require, wait_for

_CLONE_NEWNET = 0x40000000
_TUNSETIFF, _IFF_TUN_NO_PI = 0x400454CA, 0x1001
_OWN_NAMESPACE = "/proc/thread-self/ns/net"
_libc = ctypes.CDLL(None)


class Host:
    """Its namespace has no name, so it ends with the test's process at the latest."""

    def __init__(self, cleanup):
        self.cleanup = cleanup
        with _returning_home():
            if _libc.unshare(_CLONE_NEWNET):
                pytest.skip("needs the right to make network namespaces")
            self._namespace = os.open(_OWN_NAMESPACE, os.O_RDONLY)
        cleanup.callback(os.close, self._namespace)
        self.path = f"/proc/{os.getpid()}/fd/{self._namespace}"
        self.set("ipv6/conf/default/disable_ipv6", 1)  # no chatter between the test's packets
        self.run("ip link set lo up")

    @contextmanager
    def entered(self):
        """Sockets, threads and processes made in this block belong to the host."""
        with _returning_home():
            assert _libc.setns(self._namespace, _CLONE_NEWNET) == 0
            yield

    def run(self, *commands):
        with self.entered():
            for command in commands:
                subprocess.run(command.split(), check=True)

    def set(self, key, value):
        with self.entered():
            Path("/proc/sys/net", key).write_text(str(value))

    def socket(self, kind=socket.SOCK_STREAM):
        with self.entered():
            return socket.socket(socket.AF_INET, kind)

    def bring_up(self, name, address):
        self.run(f"ip address add {address}/24 dev {name}", f"ip link set {name} up")

    def send_datagrams(self, address, count, port=9, size=20):
        with self.socket(socket.SOCK_DGRAM) as sock:
            for _ in range(count):
                sock.sendto(bytes(size), (address, port))

    def listen_for_datagrams(self, port=9):
        """So that no ICMP error answers them."""
        self.cleanup.enter_context(self.socket(socket.SOCK_DGRAM)).bind(("", port))

    def scan(self, address, ports=range(1, 601)):
        with self.entered():
            for port in ports:
                with socket.socket() as sock:
                    sock.settimeout(2)
                    sock.connect_ex((address, port))

    def fetch(self, server, address, times=1):
        """Short TCP conversations with port 8080."""
        with server.socket() as listener:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind((address, 8080))
            listener.listen()
            for _ in range(times):
                with self.socket() as client:
                    client.settimeout(5)
                    client.connect((address, 8080))
                    with listener.accept()[0] as connection:
                        client.sendall(bytes(100))
                        connection.recv(100)
                        connection.sendall(bytes(1000))
                        client.recv(1000)


class Site:
    """A gateway, to which each method attaches one host. The gateway is .1 and the host .2."""

    def __init__(self, cleanup):
        require("ip")
        self._cleanup = cleanup
        self.gateway = Host(cleanup)
        self.gateway.set("ipv4/ip_forward", 1)

    def attach(self, name, prefix):
        host = Host(self._cleanup)
        self.gateway.run(f"ip link add {name} type veth peer name eth0 netns {host.path}")
        return self._address(host, name, prefix)

    def attach_to_bridge(self, name, address, *macs):
        """One host without an address for each MAC address, all on a bridge of the gateway."""
        self.gateway.run(f"ip link add {name} type bridge")
        self.gateway.bring_up(name, address)
        hosts = [Host(self._cleanup) for _ in macs]
        for number, (host, mac) in enumerate(zip(hosts, macs, strict=True)):
            self.gateway.run(
                f"ip link add port{number} type veth peer name eth0 netns {host.path}",
                f"ip link set port{number} master {name} up",
            )
            host.run(f"ip link set eth0 address {mac.hex(':')} up")
        with self.gateway.entered():
            wait_for(lambda: b"NO-CARRIER" not in subprocess.check_output(["ip", "link"]))
        return hosts

    def attach_by_tunnel(self, name, prefix):
        """Two raw-IP devices, joined by a thread as a VPN would join them."""
        host = Host(self._cleanup)
        ends = [self._tun(self.gateway, name), self._tun(host, "eth0")]
        done = threading.Event()

        def relay():
            while not done.is_set():
                for end in select.select(ends, [], [], 0.05)[0]:
                    with suppress(OSError):  # the other end is not up yet
                        os.write(ends[end == ends[0]], os.read(end, 65536))

        thread = threading.Thread(target=relay)
        thread.start()
        self._cleanup.callback(thread.join)
        self._cleanup.callback(done.set)
        return self._address(host, name, prefix)

    def masquerade(self, name):
        require("nft")
        self.gateway.run(
            "nft add table ip nat",
            "nft add chain ip nat out { type nat hook postrouting priority 100 ; }",
            f"nft add rule ip nat out oifname {name} masquerade",
        )

    def _tun(self, host, name):
        with host.entered():
            device = os.open("/dev/net/tun", os.O_RDWR)
        self._cleanup.callback(os.close, device)
        fcntl.ioctl(device, _TUNSETIFF, struct.pack("16sH22x", name.encode(), _IFF_TUN_NO_PI))
        return device

    def _address(self, host, name, prefix):
        self.gateway.bring_up(name, f"{prefix}.1")
        host.bring_up("eth0", f"{prefix}.2")
        host.run(f"ip route add default via {prefix}.1")
        with self.gateway.entered():
            wait_for(lambda: b"NO-CARRIER" not in subprocess.check_output(["ip", "l", "sh", name]))
        return host


@contextmanager
def own_site():
    with ExitStack() as cleanup:
        yield Site(cleanup)


@contextmanager
def _returning_home():
    with open(_OWN_NAMESPACE) as home:
        try:
            yield
        finally:
            _libc.setns(home.fileno(), _CLONE_NEWNET)
