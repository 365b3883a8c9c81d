import html
import json
import os
import re
import shlex
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from srlab.cli.main import main

BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
HEADERS = ["<b>T</b>", "50%_{x} $", "</title><script>alert(1)</script>"]

# Headless Chromium has no window as narrow as a phone, so the report goes into frames.
FRAMES = """<iframe src="report.html" width="360"></iframe><iframe src="report.html" width="1200"></iframe>
<script>onload = () => document.body.textContent = JSON.stringify([frames[0], frames[1]].map(({document: page}) => ({
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  pictures: [...page.images].map(image => image.naturalWidth),
  fraction: [...page.querySelector("mfrac").children].map(part => part.getBoundingClientRect().top),
  injected: page.querySelectorAll("script, b").length,
  names: [...page.querySelectorAll("#columns td:first-child")].map(cell => cell.textContent),
})))</script>"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("a report"), np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(1, 3, (50, 3)), columns=HEADERS)
    table["<i>y</i>"] = 2.7 * table[HEADERS[0]] / table[HEADERS[1]] + rng.normal(0, 0.01, 50)
    table.to_csv(folder / "table.csv", index=False)
    flags = ["--start=-a*b_T_b/x50_x", "--robust", "--max-evaluations", "1500", "--report", str(folder / "report.html")]
    assert main(["solve", str(folder / "table.csv"), *flags]) == 0
    return folder / "report.html"


def test_the_page_refers_to_nothing_outside_and_its_command_repeats_the_run(report, srlab_cli):
    page = report.read_text(encoding="utf-8")
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^"]*)"', page)} == {"data:"}
    assert not re.search(r"<script|url\(|@import", page)
    command = shlex.split(html.unescape(re.search(r'id="command">(.*?)<', page)[1]))
    assert {"--robust", "--start=-a*b_T_b/x50_x", "--seed"} <= set(command)
    report.unlink()
    assert srlab_cli(*command[1:]).code == 0 and report.exists()


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_a_browser_shows_it_at_the_width_of_a_phone_and_of_a_desk(report):
    frames = report.with_name("frames.html")
    frames.write_text(FRAMES)
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --allow-file-access-from-files --dump-dom"
    flags += " --no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    command = [BROWSER, *flags.split(), f"--user-data-dir={report.with_name('profile')}", frames.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300).stdout
    for view in json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom)[1])):
        assert (view["overflow"], view["injected"], view["names"]) == (0, 0, HEADERS)
        assert len(view["pictures"]) == 5 and min(view["pictures"]) > 0
        assert view["fraction"][0] < view["fraction"][1] - 10
