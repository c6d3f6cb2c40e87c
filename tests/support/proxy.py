"""A loopback proxy in front of real brokers, which counts requests, delays them, and damages or edits replies."""

import socket
import struct
import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress

import kafka.protocol.admin
import kafka.protocol.admin.transactions
import kafka.protocol.consumer
import kafka.protocol.producer
import kafka.protocol.sasl  # noqa: F401 - These define the classes that are collected below.
from kafka.protocol.api_header import ResponseClassRegistry
from kafka.protocol.api_message import ApiMessage
from kafka.protocol.metadata import FindCoordinatorResponse, MetadataResponse

RESPONSES = ResponseClassRegistry._response_class_registry
REQUESTS = {kind.API_KEY: kind for kind in ApiMessage.__subclasses__() if kind.is_request()}


def api_name(key):
    return RESPONSES[key].name.removesuffix("Response") if key in RESPONSES else str(key)


def read_frame(sock):
    with suppress(OSError):
        prefix = sock.recv(4, socket.MSG_WAITALL)
        if len(prefix) == 4:
            body = sock.recv(int.from_bytes(prefix), socket.MSG_WAITALL)
            if len(body) == int.from_bytes(prefix):
                return body
    return None


class Proxy:
    """Brokers' addresses in replies are rewritten, so a client that starts here stays here."""

    def __init__(self, servers, delay=0.0):
        self.delay = delay
        self.rate = None  # Bytes a second, for each connection's replies.
        self._forgotten = set()
        self.counts = Counter()
        self.last_requests = {}
        self.fetches = []  # Filled only while `record_fetches` is set.
        self.record_fetches = False
        self.fetched_bytes = 0
        self.accepted = 0
        self.refused = set()  # Requests of these kinds close the connection and never reach the broker.
        self.swallowed = Counter()  # This many requests of each kind reach the broker, and the connection then closes.
        self.watch = lambda api, request: None  # Called before each request is passed on.
        self.flowing = threading.Event()  # Clear it to stall every reply.
        self.flowing.set()
        self._edits = defaultdict(list)
        self._damage = []
        self._listeners = {}
        self._clients = set()
        self._lock = threading.RLock()
        ports = [self._port_for(int(server.rpartition(":")[2])) for server in servers.split(",")]
        self.servers = ",".join(f"127.0.0.1:{port}" for port in ports)

    @property
    def open_connections(self):
        return len(self._clients)

    def edit(self, api, change, times=10**9):
        """`change` alters the next `times` decoded replies to `api` in place."""
        self._edits[api].append([change, times])

    def damage_next_fetch(self, change):
        """`change` maps a reply's bytes to those that are sent before the connection is closed."""
        self._damage.append(change)

    def limit_versions(self, **highest):
        def change(reply):
            for api in reply.api_keys:
                api.max_version = min(api.max_version, highest.get(api_name(api.api_key), 999))

        self.edit("ApiVersions", change)

    def forget(self):
        """As a load balancer does: the present connections stay open, and nothing passes on them any more."""
        self._forgotten |= self._clients

    def cut(self):
        for sock in list(self._clients):
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)

    def close(self):
        for listener in self._listeners.values():
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)
            listener.close()
        self.flowing.set()
        self.cut()

    def _port_for(self, upstream):
        with self._lock:
            if upstream not in self._listeners:
                self._listeners[upstream] = listener = socket.create_server(("127.0.0.1", 0))
                threading.Thread(target=self._accept, args=(listener, upstream), daemon=True).start()
            return self._listeners[upstream].getsockname()[1]

    def _accept(self, listener, upstream):
        with suppress(OSError):
            while True:
                client, _ = listener.accept()
                self.accepted += 1
                self._clients.add(client)
                threading.Thread(target=self._serve, args=(client, upstream), daemon=True).start()

    def _serve(self, client, upstream):
        # Kafka answers a connection's requests one at a time, so one thread can carry both directions.
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", upstream)) as broker:
            for sock in client, broker:
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while request := read_frame(client):
                if client in self._forgotten:
                    continue
                key, version = struct.unpack_from(">hh", request)
                api = api_name(key)
                self.counts[api] += 1
                self.last_requests[api] = request
                self.watch(api, request)
                if api in self.refused:
                    break
                if api == "Fetch" and self.record_fetches:
                    self.fetches.append(REQUESTS[key].decode(request, version=version, header=True))
                if self.delay:
                    time.sleep(self.delay)
                broker.sendall(len(request).to_bytes(4) + request)
                if not (reply := read_frame(broker)):
                    break
                if self.swallowed[api] > 0:
                    self.swallowed[api] -= 1
                    break
                self.flowing.wait()
                reply = self._edited(api, RESPONSES.get(key), version, reply)
                if api == "Fetch":
                    self.fetched_bytes += len(reply)
                    if self._damage:
                        client.sendall(self._damage.pop(0)(len(reply).to_bytes(4) + reply))
                        break
                client.sendall(len(reply).to_bytes(4))
                self._send(client, memoryview(reply))
        self._clients.discard(client)
        self._forgotten.discard(client)

    def _send(self, client, reply):
        while reply and (rate := self.rate):
            client.sendall(reply[: rate // 20])
            time.sleep(min(len(reply), rate // 20) / rate)
            reply = reply[rate // 20 :]
        client.sendall(reply)

    def _edited(self, api, kind, version, data):
        with self._lock:
            edits = [edit for edit in self._edits[api] if edit[1] > 0]
            for edit in edits:
                edit[1] -= 1
        if not edits and api not in ("Metadata", "FindCoordinator"):
            return data
        reply = kind.decode(data, version=version, header=True)
        if isinstance(reply, MetadataResponse):
            for broker in reply.brokers:
                broker.port = self._port_for(broker.port)
        elif isinstance(reply, FindCoordinatorResponse):
            for found in reply.coordinators if version >= 4 else [reply]:
                found.port = self._port_for(found.port) if found.port > 0 else found.port
        for change, _ in edits:
            change(reply)
        return bytes(reply.encode(header=True))
