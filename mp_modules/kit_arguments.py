"""Checks arguments as the kit's modules do, which are written in C."""


def integer(value):
    if not isinstance(value, (int, bool)):  # MicroPython's bool is no subclass of int.
        raise TypeError("can't convert %s to int" % type(value).__name__)
    if not -(2**31) <= value < 2**31:
        raise OverflowError("overflow converting long int to machine word")
    return int(value)


def number(value):
    if not isinstance(value, (int, bool, float)):
        raise TypeError("can't convert %s to float" % type(value).__name__)
    return float(value)


def string(value):
    if isinstance(value, bytes):
        return value.decode()
    if not isinstance(value, str):
        raise TypeError("can't convert '%s' object to str implicitly" % type(value).__name__)
    return value


def callback(value):
    if value is not None and not callable(value):
        raise TypeError("callback must be callable or None")
    return value


def byte_length(buffer):
    view = memoryview(buffer)
    return len(view) * view.itemsize


def clamp(value, low, high):
    return max(low, min(high, value))


def lacking(name):
    """A function that stands for something that only a kit has."""

    def refuse(*arguments, **options):
        raise NotImplementedError("the virtual board lacks %s, which the kit has" % name)

    return refuse
