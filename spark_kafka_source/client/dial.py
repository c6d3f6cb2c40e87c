"""Opens a TCP connection within a deadline."""

import socket
from collections.abc import Callable

from ..model import Address
from ..retry import Deadline, in_time


def dial(address: Address, deadline: Deadline, passed: Callable[[str], None]) -> socket.socket:
    candidates = in_time(lambda: socket.getaddrinfo(*address, type=socket.SOCK_STREAM), deadline, socket.gaierror())
    passed("resolves to " + ", ".join(str(candidate[4][0]) for candidate in candidates))
    while True:
        share = max(deadline.remaining() / len(candidates), 0.001)
        try:
            return socket.create_connection((str(candidates.pop(0)[4][0]), address.port), share)
        except OSError:
            if not candidates:
                raise
