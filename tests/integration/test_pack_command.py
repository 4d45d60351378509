import json
import subprocess
from pathlib import Path

import pytest

from packager.native import toolchain
from packager.outputs.pack import make_pack
from tests.support.cli import bento_pack
from tests.support.packs import draft_of, write_classifier

HERE = Path(__file__).parent
ENGINE_HEADERS = HERE.parents[1] / "firmware_stubs/proj_cm55/modules/ai_models"
TITLE = 'ล้ม "*/ ??/ %s $(x) [b]\\'
LABELS = ["idle", "/* ??) \\", "{{ 7 }}'ก1"]


def test_pack_writes_nothing_until_it_knows_enough(tmp_path):
    model, folder = write_classifier(tmp_path / "3 ท่า.tflite"), tmp_path / "ผล ลัพธ์"
    refused = bento_pack("pack", model, "-o", folder)
    assert refused.returncode == 2 and not refused.stdout and not folder.exists()
    assert "--labels" in refused.stderr and "--units" in refused.stderr

    done = bento_pack(
        "pack", model, "-o", folder, "--labels=idle,a,b", "--units=feed", "--norm=none", "--json"
    )
    report = json.loads(done.stdout)
    assert report["row"]["title"] == "3 ท่า"
    assert report["settings"]["units"]["origin"] == "the command line"
    assert report["files"] == sorted(path.name for path in folder.glob("m3_*"))
    assert [path.name for path in folder.iterdir() if b'"ai_engine.h"' in path.read_bytes()] == [
        f"{report['name']}_register.c"
    ]


@pytest.mark.parametrize("route", ["REGISTER", "ROW"])
def test_users_text_reaches_the_registry_unchanged(tmp_path, route):
    flags = {"name": "../Odd", "title": TITLE, "labels": LABELS, "units": "feed", "norm": "none"}
    pack = make_pack(draft_of(write_classifier(tmp_path / "m.tflite"), flags))
    for name, data in pack.files.items():
        (tmp_path / name).write_bytes(data)
    strict = ["-std=c99", "-pedantic", "-trigraphs", "-Wall", "-Wextra", "-Werror"]
    program = toolchain.find_compiler("host").link(
        [HERE / "print_row.c", *tmp_path.glob("*.c")],
        tmp_path / "print_row",
        [*toolchain.HOST_FLAGS, *strict, f"-I{tmp_path}", f"-I{ENGINE_HEADERS}", f"-D{route}"],
    )
    printed = subprocess.run([program], capture_output=True, encoding="utf-8", check=True).stdout
    assert printed.splitlines() == [TITLE, *LABELS]
