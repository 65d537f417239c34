"""Copies one call to an Understudy tap route, with the standard library alone. See docs/tap-format.md.

    call = TappedCall("ws://127.0.0.1:8080/tap", token, {"format": {"encoding": "pcm16", "rate": 16000}})
    call.caller_audio(pcm)
    call.agent_audio(pcm)
    call.end()

No method blocks, so they suit asyncio too. A thread does the sending; if it fails, the copy stops and the call goes on.
"""

import base64
import json
import logging
import os
import queue
import socket
import ssl
import struct
import threading
import time
from urllib.parse import urlsplit

START, CALLER_AUDIO, AGENT_AUDIO, EVENT, END = 1, 2, 3, 4, 5
MAX_QUEUED_RECORDS = 2000
PIECE_BYTES = 96_000


def now_ms():
    return time.monotonic() * 1000


class TappedCall:
    def __init__(self, url, token, start):
        self.copying = True
        self._records = queue.SimpleQueue()
        self._add(START, json.dumps(start).encode())
        self.sender = threading.Thread(target=self._send, args=(urlsplit(url), token), daemon=True)
        self.sender.start()

    def caller_audio(self, audio):
        self._audio(CALLER_AUDIO, audio)

    def agent_audio(self, audio):
        self._audio(AGENT_AUDIO, audio)

    def event(self, kind, **fields):
        self._add(EVENT, json.dumps({"kind": kind, **fields}).encode())

    def end(self):
        self._add(END, b"")

    def _audio(self, kind, audio):
        audio = bytes(audio)
        for at in range(0, len(audio), PIECE_BYTES):
            self._add(kind, audio[at : at + PIECE_BYTES])

    def _add(self, kind, payload):
        # A copy with a hole in it would be misjudged, so a full queue ends the copy.
        self.copying = self.copying and self._records.qsize() < MAX_QUEUED_RECORDS
        if self.copying:
            self._records.put(struct.pack("<BIdI", kind, 1, now_ms(), len(payload)) + payload)

    def _send(self, url, token):
        try:
            with connect(url, token) as link:
                while self.copying:
                    record = self._records.get()
                    link.sendall(websocket_frame(0x2, struct.pack("<d", now_ms()) + record))
                    if record[0] == END:
                        link.sendall(websocket_frame(0x8, b""))
                        notices = link.makefile("rb").read()[:-2]  # all but the close frame
                        if notices:
                            logging.warning("Understudy stopped copying the call: %r", notices)
                        break
        except OSError as error:
            logging.warning("The call is no longer copied to Understudy: %s", error)
        self.copying = False


def connect(url, token):
    secure = url.scheme == "wss"
    link = socket.create_connection((url.hostname, url.port or (443 if secure else 80)), timeout=5)
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if secure:
        link = ssl.create_default_context().wrap_socket(link, server_hostname=url.hostname)
    link.sendall(
        f"GET {url.path or '/'} HTTP/1.1\r\nHost: {url.netloc}\r\nAuthorization: Bearer {token}\r\n"
        "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
        f"Sec-WebSocket-Key: {base64.b64encode(os.urandom(16)).decode()}\r\n"
        "Sec-WebSocket-Protocol: understudy-tap.v1\r\n\r\n".encode()
    )
    answer = link.makefile("rb")
    status = answer.readline()
    if not status.startswith(b"HTTP/1.1 101"):
        link.close()
        raise ConnectionError(status.decode("latin-1").strip())
    while answer.readline().strip():
        pass
    return link


def websocket_frame(opcode, payload):
    size, key = len(payload), os.urandom(4)
    if size < 126:
        head = struct.pack(">BB", 0x80 | opcode, 0x80 | size)
    elif size < 1 << 16:
        head = struct.pack(">BBH", 0x80 | opcode, 0x80 | 126, size)
    else:
        head = struct.pack(">BBQ", 0x80 | opcode, 0x80 | 127, size)
    masked = int.from_bytes(payload, "big") ^ int.from_bytes((key * (size // 4 + 1))[:size], "big")
    return head + key + masked.to_bytes(size, "big")
