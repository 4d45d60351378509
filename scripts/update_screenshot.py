"""Takes docs/screen.png. Run `python -m scripts.update_screenshot` in the project's folder."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.cli import EXAMPLES, ROOT, bento_pack
from tests.support.screens import chromium, running_screen


def main():
    with TemporaryDirectory() as temporary:
        folder = shutil.copytree(EXAMPLES, Path(temporary, "lab"))
        bento_pack("add-model", "fall.tflite", "--port", "virtual", cwd=folder).check_returncode()
        with running_screen(folder, "--run", "fall_screen.py") as (_, url), chromium() as browser:
            page = browser.new_page(viewport={"width": 1340, "height": 860})
            page.goto(url)
            for button, then_ms in ("Start", 6000), ("Cough", 500), ("Push", 1500), ("Fall", 0):
                page.get_by_role("button", name=button, exact=True).click()
                page.wait_for_timeout(then_ms)
            page.get_by_text("FALL", exact=True).wait_for()
            page.wait_for_timeout(800)
            page.screenshot(path=ROOT / "docs/screen.png")


if __name__ == "__main__":
    main()
