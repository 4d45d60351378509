"""Firmware trees, and small packs to install in them."""

import hashlib
import os
import subprocess
from pathlib import Path

from packager.boards.virtual.tree import IMAGE, create_tree
from packager.engine.contract import Pack, Row, Sensor
from packager.outputs.aim.registration import registration_files
from packager.sdk.install import carry_out, plan_install, plan_removal
from packager.sdk.transaction import locked
from packager.sdk.tree import ENGINE_SOURCE, Tree
from tests.support.boards import MODUSTOOLBOX
from tests.support.exports import LOOKALIKES


def new_tree(folder, route="register"):
    root = create_tree(folder / "sdk")
    if route == "row":  # The vendor's own kind of tree, where the engine is open to edit.
        (root / "lib/edge_ai/ai_engine.c").rename(root / ENGINE_SOURCE)
    return Tree(root)


def plain_pack(name="fall", labels=("normal", "fall"), sensor=Sensor.IMU, title=None, **fields):
    prefix = f"AIM_{name.upper()}_"
    row = Row(title or name.title(), "A test", sensor, labels, flash_bytes=256, period_ms=100)
    source = (LOOKALIKES / "plain_model.c").read_text()
    for old, new in {"NAME": name, "ENTRY_": prefix, "CLASSES": str(len(labels))}.items():
        source = source.replace(old, new)
    files = {f"{name}_pack.c": source, **registration_files(name, prefix, row)}
    defaults = {
        "files": {file: text.encode() for file, text in files.items()},
        "weights_bytes": 256,
        "source": Path(f"{name}.tflite"),
        "source_sha256": hashlib.sha256(source.encode()).hexdigest(),
        "self_tested": False,
    }
    return Pack(name=name, entry_prefix=prefix, row=row, **(defaults | fields))


def install(tree, pack, route=None, slot=None, yes=False):
    with locked(tree):
        plan = plan_install(tree, pack, route, slot)
        carry_out(tree, plan, yes=yes)
    return plan


def remove(tree, name):
    with locked(tree):
        plan = plan_removal(tree, name)
        carry_out(tree, plan)
    return plan


def snapshot(tree):
    """Every file with its bytes, and every folder."""
    return {
        path.relative_to(tree.root).as_posix(): path.is_file() and path.read_bytes()
        for path in tree.root.rglob("*")
    }


def text_of(tree, path):
    return tree.read(path).decode("latin-1")


def edit(tree, path, old, new):
    assert old in text_of(tree, path)
    (tree.root / path).write_bytes(text_of(tree, path).replace(old, new).encode("latin-1"))


def make_build(tree, *variables):
    """Builds through the tree's own Makefile, with the Arm GCC and the SDK's flags."""
    environment = os.environ | {"CY_TOOLS_PATHS": str(MODUSTOOLBOX), "MAKEFLAGS": ""}
    command = ["make", "build", *variables]
    done = subprocess.run(command, cwd=tree.root, env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and "warning:" not in done.stderr, done.stderr
    return tree.root / IMAGE
