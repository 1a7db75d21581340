"""`make docs`: rewrites the generated sections and the shown outputs of the pages that are named, or of all."""

import sys
import tempfile
from pathlib import Path

from pagetools.generated import regenerated
from pagetools.pages import PAGES, blocks_of
from pagetools.running import PageError, follow, missing_for


def with_fresh_outputs(page):
    lines = page.read_text(encoding="utf-8").splitlines()
    with tempfile.TemporaryDirectory() as folder:
        for output in reversed(follow(page, Path(folder).resolve())):
            if not output.is_current():
                lines[output.lines] = output.refreshed()
    return "".join(line + "\n" for line in lines)


def rewrite(page, text):
    if text != page.read_text(encoding="utf-8"):
        page.write_text(text, encoding="utf-8")
        print(f"rewrote {page.name}")


if __name__ == "__main__":
    for page in [Path(each).resolve() for each in sys.argv[1:]] or PAGES:
        rewrite(page, regenerated(page))
        if missing := missing_for(page):
            print(f"left the outputs of {page.name}, which need {missing}")
        elif any(each.language == "console" for each in blocks_of(page)):
            try:
                rewrite(page, with_fresh_outputs(page))
            except PageError as error:
                sys.exit(f"{page}: {error}")
