"""A report's caption in a saved folder. It has a file to itself, as anyone may reword it."""

import json
from pathlib import Path

from certimdp._files import replacing
from certimdp.results.caption import Caption
from certimdp.storage.archives import reading

CAPTION = "caption.json"


def write_caption(folder: Path, caption: Caption) -> None:
    with replacing(folder / CAPTION) as draft:
        draft.write_text(f"{json.dumps(vars(caption), indent=1)}\n", encoding="utf-8")


def read_caption(folder: Path) -> Caption:
    """An empty one if the folder has none."""
    if not (path := folder / CAPTION).exists():
        return Caption()
    with reading(path):
        saved = json.loads(path.read_bytes())
        return Caption(**{name: saved[name] for name in vars(Caption()) if name in saved})
