"""The kit's `wifi` module, simulated: any network that has a name lets the board in."""

from kit_arguments import lacking as _lacking
from kit_arguments import string as _string

_ADDRESS = "192.0.2.33"  # From the range that is reserved for examples.

_mode = "off"

scan, ping, softap = [_lacking("wifi." + name) for name in ("scan", "ping", "softap")]


def connect(ssid, password=""):
    global _mode
    _string(password)
    _mode = "sta" if _string(ssid) else "idle"
    return is_connected()


def disconnect():
    global _mode
    _mode = "idle"


def is_connected():
    return _mode == "sta"


def ip():
    return _ADDRESS if is_connected() else "0.0.0.0"


def status():
    return {"mode": _mode, "connected": is_connected(), "ip": ip(), "ssid": "", "rssi": 0}
