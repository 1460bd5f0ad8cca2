"""Objects sent down a pipe between a loop and the process that refits for it."""

import pickle
from typing import Any

_HEAD = 8  # bytes, which give the length of the rest


def framed(message: Any) -> bytes:
    body = pickle.dumps(message, 4)
    return len(body).to_bytes(_HEAD) + body


def taken_from(received: bytearray) -> list[Any]:
    """The whole messages at its start, which are removed."""
    messages = []
    while len(received) >= (end := _HEAD + int.from_bytes(received[:_HEAD])):
        messages.append(pickle.loads(received[_HEAD:end]))
        del received[:end]
    return messages
