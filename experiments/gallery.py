"""Run the code of docs/gallery.md, and save the picture that follows each block."""

import re

import matplotlib.pyplot as plt

from experiments.common import DOCS
from wdes_research._utils.files import atomic, make_folder

BLOCK = re.compile(r"^```python\n(.*?)^```\n(?:\n!\[[^]]*\]\((gallery/\w+\.png)\))?", re.S | re.M)

if __name__ == "__main__":
    plt.switch_backend("Agg")
    make_folder(DOCS / "gallery")
    names = {"__name__": "__main__"}
    for code, picture in BLOCK.findall((DOCS / "gallery.md").read_text(encoding="utf-8")):
        exec(code, names)
        if picture:
            figure = plt.gcf()
            with atomic(DOCS / picture) as temporary:
                figure.savefig(
                    temporary, format="png", dpi=100 if figure.get_figwidth() > 4 else 150
                )
            plt.close(figure)
