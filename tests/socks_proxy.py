"""A SOCKS 5 proxy on the loopback address, after RFC 1928 and 1929. It leads to one loopback port, and nowhere else."""

import contextlib
import select
import socket
import threading
from socketserver import StreamRequestHandler, ThreadingTCPServer


class SocksProxy(ThreadingTCPServer):
    """The proxy's server. `login` is the (user, password) that it demands, and `carried` counts the bytes sent back."""

    daemon_threads = True

    def __init__(self, port, login=None):
        super().__init__(("127.0.0.1", 0), _Tunnel)
        self.target, self.login, self.carried = ("127.0.0.1", port), login, 0
        self.address = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Tunnel(StreamRequestHandler):
    """One client's connection."""

    def handle(self):
        with contextlib.suppress(ConnectionError):
            if self._admit() and self._asks_for_target():
                with socket.create_connection(self.server.target) as far:
                    self._relay(far)

    def _field(self):
        return self.rfile.read(self.rfile.read(1)[0])

    def _admit(self):
        self.rfile.read(1)
        self._field()
        self.wfile.write(b"\5\2" if self.server.login else b"\5\0")
        if not self.server.login:
            return True
        known = self.rfile.read(1) and (self._field().decode(), self._field().decode()) == self.server.login
        self.wfile.write(b"\1\0" if known else b"\1\1")
        return known

    def _asks_for_target(self):
        host = socket.inet_ntoa(self.rfile.read(4)) if self.rfile.read(4)[3] == 1 else self._field().decode()
        allowed = (host, int.from_bytes(self.rfile.read(2))) == self.server.target
        self.wfile.write(bytes([5, 0 if allowed else 2, 0, 1]) + bytes(6))
        return allowed

    def _relay(self, far):
        while True:
            ready = select.select([self.connection, far], [], [])[0][0]
            if not (data := ready.recv(2**16)):
                return
            self.server.carried += len(data) * (ready is far)
            (self.connection if ready is far else far).sendall(data)
