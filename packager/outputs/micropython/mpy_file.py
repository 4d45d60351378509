"""Puts machine code and weights into a .mpy file that mpy-cross made from Python.

The format is version 6.3, which MicroPython has read since 1.23: a header, names, constants, and
then the module's bytecode, with its functions as its children.
"""

import io
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from packager.base import processes
from packager.base.errors import PackError
from packager.outputs.micropython.architectures import ARCH_NAMES, Arch

VERSION, SUB_VERSION = 6, 3

# Constants of the Python source that stand for what no Python literal can be.
WEIGHTS_PLACEHOLDER = b"<weights>"
RUNTIME_PLACEHOLDER = b"<mp_fun_table>"

_HEADER_BYTES = 4
_FUNCTION_TABLE, _STR, _BYTES, _TUPLE = 0, 5, 6, 10  # Kinds of constant. From _STR, all are sized.
_VIPER = 2  # A kind of function: machine code that is called with its arguments as an array.
_INSTALL_HINT = "Run `pip install --force-reinstall 'mpy-cross>=1.23,<1.30'`."


@dataclass(frozen=True)
class MpyFile:
    data: bytes
    weights_at: int


def encode_uint(value: int) -> bytes:
    """Seven bits to a byte, highest first. Every byte but the last has its top bit set."""
    groups = [value & 0x7F]
    while value := value >> 7:
        groups.append(value & 0x7F | 0x80)
    return bytes(reversed(groups))


def assemble(name: str, python: str, arch: Arch, code: bytes, weights: bytes) -> MpyFile:
    """`code` takes the place of the first function that `python` defines."""
    source = _Reader(_cross_compile(name, python))
    magic, version, _, small_int_bits = source.read(_HEADER_BYTES)
    if (magic, version) != (ord("M"), VERSION):
        raise PackError(f"mpy-cross writes .mpy version {version}, not {VERSION}.", _INSTALL_HINT)
    out = bytearray([magic, version, ARCH_NAMES.index(arch) << 2 | SUB_VERSION, small_int_bits])
    name_count, constant_count = source.uint(), source.uint()
    out += encode_uint(name_count) + encode_uint(constant_count)
    out += b"".join(source.name() for _ in range(name_count))
    weights_at = 0
    for _ in range(constant_count):
        constant = source.constant()
        if constant == _bytes_constant(WEIGHTS_PLACEHOLDER):
            constant = _bytes_constant(weights)
            weights_at = len(out) + len(constant) - len(weights + b"\0")
        elif constant == _bytes_constant(RUNTIME_PLACEHOLDER):
            constant = bytes([_FUNCTION_TABLE])
        out += constant
    out += source.bytecode() + encode_uint(source.uint())  # The module, and its count of functions.
    source.bytecode()
    scope_flags = 0  # No relocations: MicroPython would never free code that has them.
    out += encode_uint(len(code) << 3 | _VIPER) + code + encode_uint(scope_flags)
    return MpyFile(bytes(out + source.read()), weights_at)


class _Reader(io.BytesIO):
    """Each method but `uint` gives the bytes that it has passed over."""

    def uint(self) -> int:
        value, byte = 0, 0x80
        while byte & 0x80:
            (byte,) = self.read(1)
            value = value << 7 | byte & 0x7F
        return value

    def name(self) -> bytes:
        head = self.uint()
        is_built_in = head & 1
        return encode_uint(head) + self.read(0 if is_built_in else (head >> 1) + 1)

    def constant(self) -> bytes:
        (kind,) = head = self.read(1)
        if kind < _STR:
            return head
        size = self.uint()
        head += encode_uint(size)
        if kind == _TUPLE:
            return head + b"".join(self.constant() for _ in range(size))
        return head + self.read(size + (kind in (_STR, _BYTES)))  # These two end in a zero.

    def bytecode(self) -> bytes:
        head = self.uint()
        return encode_uint(head) + self.read(head >> 3)


def _bytes_constant(data: bytes) -> bytes:
    return bytes([_BYTES]) + encode_uint(len(data)) + data + b"\0"


def _cross_compile(name: str, python: str) -> bytes:
    package = find_spec("mpy_cross")
    programs = Path(package.origin).parent.glob("mpy-cross*") if package and package.origin else ()
    if not (program := min(programs, default=None)):
        raise PackError("mpy-cross is not installed.", _INSTALL_HINT)
    with TemporaryDirectory(prefix="bento-pack-") as folder:
        source = Path(folder, "module.py")
        source.write_bytes(python.encode())
        status, output = processes.run([program, "-s", f"{name}.py", source.name], cwd=folder)
        if status:
            raise PackError("mpy-cross could not compile the module's Python.", output.strip())
        return source.with_suffix(".mpy").read_bytes()
