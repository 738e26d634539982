"""Runs a page of the docs as its reader would, in one folder and from top to bottom.

| Block | What happens |
|---|---|
| `python` | It runs. A `text` block right after it is what it prints, if anything. |
| `python` that starts with `# name.py` | It is saved under that name too. |
| `console` | Each line after `$ ` runs in a shell, and the lines below it are what it prints. |

In what is printed, `...` stands for any text. Scripts beside the page are in the folder.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

BLOCK = re.compile(
    r"^```python\n(?P<code>.*?)^```\n(?:\n```text\n(?P<shown>.*?)^```)?"
    r"|^```console\n(?P<session>.*?)^```",
    re.M | re.S,
)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.M)
BREAK = "\x1e"


def steps(page):
    """Each step of the page as Python, with what the page says that it prints."""
    for block in BLOCK.finditer(page.read_text("utf-8")):
        if code := block["code"]:
            if named := re.match(r"# (\w+\.py)\n", code):
                code += f"__import__('pathlib').Path({named[1]!r}).write_text({code!r}, 'utf-8')\n"
            yield code, block["shown"] or ""
        for command, shown in COMMAND.findall(block["session"] or ""):
            run = f"__import__('subprocess').run({command!r}, shell=True)"
            yield f"assert {run}.returncode in (0, 3)\n", shown


def printed(page, folder):
    """What each step really prints."""
    for script in page.parent.glob("*.py"):
        shutil.copy(script, folder)
    program = f"print(end={BREAK!r})\n".join(code for code, _ in steps(page))
    (folder / "page.py").write_text(program, "utf-8")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        [sys.executable, "-u", "page.py"],
        cwd=folder,
        env=os.environ | {"PATH": path, "COLUMNS": "100"},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split(BREAK)
