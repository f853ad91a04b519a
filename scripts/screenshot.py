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
NOTES = ROOT / "benchmarks/coding_notes/demand-forecast-pipeline.json"


def fill(demo: Demo) -> None:
    """As Claude Code's own notes. Only those in ASCII, which any machine has a font for."""
    notes = json.loads(NOTES.read_text())["notes"]
    for name, text in notes.items():
        if text.isascii():
            (demo.claude_notes(demo.project) / name).write_text(text)
    demo.command("on", "--yes")
    fact = "The nightly backfill must finish before the 06:00 export"
    demo.command("save", "backfill-window", "--description", fact, "--body", fact)
    demo.command("profile", "--role", "data engineer", "--communication", "short answers")


def photograph(link: str, home: Path) -> None:
    chromium = shutil.which("chromium") or sys.exit("Install chromium first.")
    with sync_playwright() as playwright:
        env = {"HOME": str(home), "PATH": os.defpath}
        browser = playwright.chromium.launch(executable_path=chromium, env={**env})
        page = browser.new_page(viewport={"width": 1180, "height": 680}, device_scale_factor=1.5)
        page.goto(link)
        page.get_by_role("link", name="Type", exact=True).click()
        page.wait_for_url("**group=type")
        page.mouse.move(0, 0)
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
