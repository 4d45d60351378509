"""What the host calls on a board that is no kit. It is sent for one command, and never stored."""

import binascii
import gc
import hashlib
import io
import os
import sys
import time

DIGEST_LINE_BYTES = 65
IS_FOLDER = 0x4000


def read_register(address):
    try:
        return __import__("machine").mem32[address] & 0xFFFFFFFF
    except (ImportError, AttributeError):
        return 0


def forget(name):
    sys.modules.pop(name, None)


def rename_module(old, new):
    sys.modules[new] = sys.modules.pop(old)


def is_built_in(name):
    path = sys.path[:]
    sys.path[:] = [".frozen"]
    forget(name)
    try:
        return bool(__import__(name))
    except ImportError:
        return False
    finally:
        sys.path[:] = path


def importable(name):
    """Every file and folder that `import name` might find, the first choice first."""
    found = []
    for folder in sys.path:
        for suffix in "", ".py", ".mpy":
            path = (folder or os.getcwd()).rstrip("/") + "/" + name + suffix
            try:
                if (os.stat(path)[0] & IS_FOLDER or suffix) and path not in found:
                    found.append(path)
            except OSError:
                pass
    return found


def sealed_digest(path):
    """The hash of the file, if its last line is that very hash."""
    digest = hashlib.sha256()
    try:
        left = os.stat(path)[6] - DIGEST_LINE_BYTES
        with open(path, "rb") as file:
            while left > 0 and (chunk := file.read(min(left, 256))):
                digest.update(chunk)
                left -= len(chunk)
            digits = binascii.hexlify(digest.digest())
            return digits.decode() if file.read(DIGEST_LINE_BYTES) == digits + b"\n" else None
    except OSError:
        return None


def read(path, offset, size):
    with open(path, "rb") as file:
        file.seek(offset)
        return binascii.b2a_base64(file.read(size)).decode()


def inflate(data, window_bits):
    import deflate

    return deflate.DeflateIO(io.BytesIO(data), deflate.RAW, window_bits).read()


def heap(blocks):
    """The free bytes, and whether the blocks fit in them, each in one piece."""
    gc.collect()
    free = gc.mem_free()
    try:
        fits = bool([bytearray(size) for size in blocks])
    except MemoryError:
        fits = False
    gc.collect()
    return free, fits


class Signal:
    """Stands for `count` zeros and ones, and takes no memory for them."""

    def __init__(self, count):
        self.count = count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return index % 7 & 1


def last_result(most_scores):
    result = __import__("edge_ai").result()
    result["scores"] = list(result["scores"][:most_scores])
    return result


def run_micros(name):
    module = __import__(name)
    started = time.ticks_us()
    module.run()
    return time.ticks_diff(time.ticks_us(), started)
