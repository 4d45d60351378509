"""Evaluates an expression for the host, so that a byte lost on the way is always noticed."""

import binascii
import gc
import json

names = {}
last_token = last_reply = None


def answer(token, length, total, source):
    """A repeated token only repeats the reply: a retry must not select or stage twice."""
    global last_token, last_reply
    if (len(source), sum(source)) != (length, total):
        return
    if token != last_token:
        gc.collect()  # Or what is kept would lie all over the heap, and leave no large piece.
        last_reply = json.dumps(evaluate(source.decode())).encode()
        last_token = token
    digits = binascii.hexlify(last_reply).decode()
    print("<%d %d %d %s>" % (token, len(last_reply), sum(last_reply), digits))


def evaluate(source):
    try:
        if source.startswith("import "):
            return {"value": exec(source, names)}
        return {"value": eval(source, names)}
    except Exception as error:
        return {"error": type(error).__name__, "message": str(error)}
