"""A process's output, cut to its head and tail."""

import os

HEAD, TAIL = 1000, 4000  # bytes
READ_BYTES = 1 << 16
MAX_READS = 16  # at a time, since a flood never pauses


class Capture:
    def __init__(self) -> None:
        self._head = b""
        self._tail = b""
        self.size = 0  # of all that came

    def read_from(self, descriptor: int) -> bool:
        """Take what a non-blocking pipe holds now. False once it has closed."""
        for _ in range(MAX_READS):
            try:
                data = os.read(descriptor, READ_BYTES)
            except BlockingIOError:
                break
            if not data:
                return False
            room = HEAD - len(self._head)
            self._head += data[:room]
            self._tail = (self._tail + data[room:])[-TAIL:]
            self.size += len(data)
        return True

    def __str__(self) -> str:
        cut = self.size - len(self._head) - len(self._tail)
        gap = f"\n[… {cut:,} bytes cut …]\n".encode() if cut else b""
        return (self._head + gap + self._tail).decode(errors="replace").strip()
