"""Writes a network as ONNX, which is a protocol buffer.

The `onnx` package would do this, but importing it takes longer than scoring a thousand cells, and holds Python's lock
all the while. The numbers of the fields are those of its onnx.proto.
"""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Attribute = int | float | str | Sequence[int]

_IR_VERSION = 8
_OPSET = 17
MICROSOFT = "com.microsoft"  # the domain of ONNX Runtime's own operations
TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int32": 6, "int64": 7}


class Graph:
    """Values are known by their names. Each method returns the name of the value that it adds."""

    def __init__(self) -> None:
        self._inputs: list[bytes] = []
        self._constants: list[bytes] = []
        self._nodes: list[bytes] = []

    def input(self, dtype: DTypeLike, shape: Sequence[int | None]) -> str:
        """None stands for a length that may differ from run to run."""
        name = f"input{len(self._inputs)}"
        lengths = b"".join(_field(1, b"" if length is None else _field(1, length)) for length in shape)
        tensor_type = _field(1, TYPES[np.dtype(dtype).name]) + _field(2, lengths)
        self._inputs.append(_field(1, name) + _field(2, _field(1, tensor_type)))
        return name

    def constant(self, values: Array) -> str:
        name = f"constant{len(self._constants)}"
        shape = b"".join(_field(1, length) for length in values.shape)
        self._constants.append(
            shape + _field(2, TYPES[values.dtype.name]) + _field(8, name) + _field(9, values.tobytes())
        )
        return name

    def add(self, operation: str, *inputs: str | Array, domain: str = "", **attributes: Attribute) -> str:
        """An array among the inputs becomes a constant."""
        name = f"value{len(self._nodes)}"
        node = b"".join(_field(1, each if isinstance(each, str) else self.constant(each)) for each in inputs)
        node += _field(2, name) + _field(4, operation) + _field(7, domain)
        node += b"".join(_field(5, _attribute(key, value)) for key, value in attributes.items())
        self._nodes.append(node)
        return name

    def encoded(self, outputs: Sequence[str]) -> bytes:
        parts: Mapping[int, Sequence[bytes]] = {
            1: self._nodes,
            2: [b"network"],
            5: self._constants,
            11: self._inputs,
            12: [_field(1, name) for name in outputs],
        }
        graph = b"".join(_field(number, each) for number, messages in parts.items() for each in messages)
        opsets = _field(8, _field(2, _OPSET)) + _field(8, _field(1, MICROSOFT) + _field(2, 1))
        return _field(1, _IR_VERSION) + opsets + _field(7, graph)


def _attribute(name: str, value: Attribute) -> bytes:
    """Field 20 says which of the others holds the value."""
    if isinstance(value, float):
        return _field(1, name) + _field(20, 1) + _field(2, value)
    if isinstance(value, int):
        return _field(1, name) + _field(20, 2) + _field(3, value)
    if isinstance(value, str):
        return _field(1, name) + _field(20, 3) + _field(4, value)
    return _field(1, name) + _field(20, 7) + b"".join(_field(8, each) for each in value)


def _field(number: int, value: int | float | str | bytes) -> bytes:
    """The lowest three bits of the key say how the value is stored."""
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    if isinstance(value, float):
        return _varint(number << 3 | 5) + struct.pack("<f", value)
    content = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _varint(value: int) -> bytes:
    """Seven bits to a byte, lowest first. A negative number is stored as its 64-bit complement."""
    value %= 1 << 64
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)
