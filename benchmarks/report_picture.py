"""The picture of a report in the docs. It needs Chromium, on the PATH or in CHROMIUM.

python benchmarks/report_picture.py [docs/images/report.png]
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import certimdp as cm

SIZE = 1000, 930
QUIET = "gpu", "quic", "background-networking", "component-update", "sync"


def day(state, order, demand):
    """An order arrives after two days. A lost sale costs 9, and a unit left over costs 1."""
    stock, coming = state
    left = max(stock - demand, 0)
    return (min(left + coming, 11), order), left + 9 * max(demand - stock, 0)


def result():
    states = [(stock, coming) for stock in range(12) for coming in range(7)]
    shop = cm.Shocks(day, states=states, actions=range(7), values=range(11))
    history = shop.observe(np.random.default_rng(0).poisson(3, 3000).clip(max=10).tolist())
    return cm.certify(
        history,
        cm.Average(minimize=True),
        baseline=lambda state: min(max(10 - sum(state), 0), 6),
    ).captioned(
        title="Daily orders, against topping up to 10",
        source="simulated demand",
        units="euros",
        parts=("in stock", "on order"),
    )


def main():
    browser = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if browser is None:
        sys.exit("Put chromium on the PATH, or set CHROMIUM to its path.")
    with tempfile.TemporaryDirectory() as folder:
        page, shot = Path(folder, "report.html"), Path(folder, "shot.png")
        result().report(page)
        options = ["--headless", "--no-first-run", "--hide-scrollbars"]
        options += [f"--disable-{name}" for name in QUIET]
        options += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
        options += [f"--user-data-dir={folder}", f"--window-size={SIZE[0]},{2 * SIZE[1]}"]
        command = [browser, *options, f"--screenshot={shot}", page.as_uri()]
        subprocess.run(command, check=True, capture_output=True, timeout=120)
        picture = Image.open(shot).convert("RGB").crop((0, 0, *SIZE))
    picture = picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3)
    picture.save((sys.argv[1:] or ["docs/images/report.png"])[0], optimize=True)


if __name__ == "__main__":
    main()
