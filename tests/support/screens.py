"""`sim --screen` as a process, and Chromium to look at it with."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.cli import ROOT


@contextmanager
def running_screen(folder, *arguments):
    """Gives the process and the page's address. Its notes and its script's output go to sim.log."""
    command = [sys.executable, "-m", "packager", "sim", "--screen", "--json", *arguments]
    options = {"cwd": folder, "env": os.environ | {"PYTHONPATH": str(ROOT)}}
    with (
        open(folder / "sim.log", "wb") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, **options) as process,
    ):
        try:
            yield process, json.loads(process.stdout.readline())["address"]
        finally:
            process.terminate()
            process.communicate(timeout=60)


@contextmanager
def chromium(*flags):
    with sync_playwright() as playwright:
        program = shutil.which("chromium")
        browser = playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", *flags]
        )
        yield browser
        browser.close()
