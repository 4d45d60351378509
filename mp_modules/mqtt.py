"""The kit's `mqtt` module, simulated. No socket is opened: what is published is only shown."""

import binascii as _binascii

import kit_arguments as _check
import wifi as _wifi
from cm55_link import call as _call

_broker = None
_subscriptions = []
_received = None  # The kit, too, keeps only the newest message.


def connect(broker, port=1883, client_id="psoc-edge", username=None, password=None, keepalive=60):
    global _broker
    address = "%s:%d" % (_check.string(broker), _check.integer(port))
    disconnect()
    _broker = address if _wifi.is_connected() else None
    return is_connected()


def disconnect():
    global _broker, _received
    _broker = _received = None
    _subscriptions.clear()


def is_connected():
    return _broker is not None and _wifi.is_connected()


def publish(topic, payload, qos=0):
    global _received
    _require_connection()
    topic = _check.string(topic)
    data = payload.encode() if isinstance(payload, str) else bytes(memoryview(payload))
    _call("publish", _broker, topic, _binascii.hexlify(data).decode())
    if any(_matches(pattern, topic.split("/")) for pattern in _subscriptions):
        _received = topic, data
    return True


def subscribe(topic, qos=0):
    """The board is the broker's only client, so it hears nothing but itself."""
    _require_connection()
    _subscriptions.append(_check.string(topic).split("/"))
    return True


def get_message():
    global _received
    message, _received = _received, None
    return message


def _require_connection():
    if not is_connected():
        raise OSError("MQTT not connected")


def _matches(pattern, levels):
    if pattern[-1] == "#":
        pattern, levels = pattern[:-1], levels[: len(pattern) - 1]
    agree = [wanted in ("+", level) for wanted, level in zip(pattern, levels)]
    return len(pattern) == len(levels) and all(agree)
