"""Take the README's picture of the console, on the demo's invented home."""

import contextlib
import io
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from demo import PROGRAM, Demo
from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parent.parent


def fill(demo: Demo) -> None:
    demo.learn()
    demo.hand_off()
    demo.hook("codex", "UserPromptSubmit", session_id="second", prompt="the station clocks drift")
    demo.command("worker", "now")


def photograph(link: str, home: Path) -> None:
    chromium = shutil.which("chromium") or sys.exit("Install chromium first.")
    with sync_playwright() as playwright:
        env = {"HOME": str(home), "PATH": os.defpath}
        browser = playwright.chromium.launch(executable_path=chromium, env={**env})
        page = browser.new_page(viewport={"width": 1180, "height": 1120}, device_scale_factor=1.5)
        page.goto(link)
        page.get_by_text("What was learned").wait_for()
        page.get_by_text("in Review").wait_for()
        page.screenshot(path=ROOT / "docs/console.png")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
        demo = Demo(Path(scratch).resolve())
        try:
            fill(demo)
            started = demo.run([str(PROGRAM), "ui", "--no-open", "--port", "0", "--json"])
            photograph(json.loads(started)["link"], demo.home)
        finally:
            demo.command("uninstall", "--yes")


if __name__ == "__main__":
    main()
