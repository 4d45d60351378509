"""Writes 0.1.0.zip: what that release leaves in users' folders. Run it with 0.1.0 installed."""

import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from packager.interaction import Interaction
from packager.wrapping.make import make_pack

import packager
from packager.boards.virtual.tree import create_tree

HERE = Path(__file__).resolve().parent


class Student(Interaction):
    can_ask = True

    def ask(self, question, default=None, choices=()):
        return "idle,circle,shaking"


with TemporaryDirectory() as folder, chdir(folder):
    for suffix in "", ".norm.npz":
        shutil.copy(HERE.parent / f"models/imu_course_int8.tflite{suffix}", f"wave.tflite{suffix}")
    make_pack(Path("wave.tflite"), {"hop": 25}, interaction=Student())  # It saves wave.yaml.
    packager.compile("wave.tflite", "module")
    packager.pack("wave.tflite", "pack")
    packager.add_model("wave.tflite", sdk=create_tree(Path("sdk")), build=False)
    shutil.copytree(Path(packager.__file__).parents[1] / "examples/custom_operator", "plug_in")
    shutil.make_archive(str(HERE / "0.1.0"), "zip")
