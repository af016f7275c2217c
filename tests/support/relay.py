"""A relay on loopback that can delay, cut or silence the connections through it."""

import contextlib
import queue
import socket
import threading
import time


class Relay:
    def __init__(self, target_port, round_trip=0.0):
        self._target, self._delay = target_port, round_trip / 2
        self._server = socket.create_server(("127.0.0.1", 0))
        self.port = self._server.getsockname()[1]
        self._sockets, self._silenced = [], set()
        self.connections = 0
        self.bytes_up = 0
        self.cut_first = 0  # so many connections end before their handshake
        _spawn(self._accept)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client = self._server.accept()[0]
                server = socket.create_connection(("127.0.0.1", self._target))
                self.connections += 1
                self._sockets += [client, server]
                for source, sink in ((client, server), (server, client)):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    line = queue.SimpleQueue()
                    _spawn(self._read, source, line, source is client)
                    _spawn(self._write, sink, line)
                if self.connections <= self.cut_first:
                    self.cut()

    def _read(self, source, line, is_up):
        data = b"."
        while data:
            try:
                data = source.recv(1 << 16)
            except OSError:
                data = b""
            self.bytes_up += len(data) * is_up
            if source not in self._silenced:
                line.put((time.monotonic() + self._delay, data))

    def _write(self, sink, line):
        time.sleep(2 * self._delay)  # TCP's own handshake
        with contextlib.suppress(OSError):
            while True:
                due, data = line.get()
                time.sleep(max(0, due - time.monotonic()))
                if not data:
                    sink.shutdown(socket.SHUT_WR)
                    return
                sink.sendall(data)

    def cut(self):
        sockets, self._sockets = self._sockets, []
        for one in sockets:
            with contextlib.suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)

    def silence(self):
        """The open connections stay open and carry nothing, as when a laptop changes network."""
        self._silenced.update(self._sockets)

    def close(self):
        with contextlib.suppress(OSError):
            self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()
        self.cut()


def _spawn(task, *arguments):
    threading.Thread(target=task, args=arguments, daemon=True).start()
