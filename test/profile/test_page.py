"""The page of `mtiac profile --html`, as a browser sees it."""

import html
import json
import os
import re
import shutil
import subprocess
import sys

import pytest

COMMENT = """</code></td></table><script>document.title = "run"</script><img src=x onerror='alert(1)'> &lt; <!--"""
FILE = "k'><b id=bold>&amp;.py"
SCRIPT = f"""
import numpy as np, triton, triton.language as tl

@triton.jit
def square(a, out):
    places = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)
    block = tl.load(a + places)
    tl.store(out + tl.program_id(0) * 4096 + places, tl.dot(block, block))  # {COMMENT}

@triton.jit
def nothing():
    pass

square[(3,)](np.ones(4096, np.float16), np.zeros(3 * 4096, np.float32), pid_mapping="round_robin")
nothing[(1,)]()
"""
# The page is put in a frame of another, which measures it.
PROBE = """<!DOCTYPE html><meta charset=utf-8><body><iframe style="width: 1200px; height: 900px" srcdoc="PAGE" onload="
const page = this.contentDocument, all = (selector, under = page) => [...under.querySelectorAll(selector)];
const box = element => element.getBoundingClientRect().toJSON(), first = page.querySelector('section');
document.body.textContent = JSON.stringify({
  title: page.title,
  tags: all('*').map(each => each.localName),
  attributes: all('*').flatMap(each => each.getAttributeNames()),
  links: all('a').map(each => page.querySelector(each.getAttribute('href') + ' h2').firstChild.data.trim()),
  code: all('code').map(each => each.textContent),
  files: all('caption').map(each => each.textContent),
  pes: all('.pe', first).map(each => ({...box(each.querySelector('rect')), load: +each.lastChild.textContent})),
  charts: all('svg').map(each => ({...box(each), parts: all('text, circle, polyline, polygon', each).map(box)})),
  tracks: all('polygon.busy', first).map(each => [box(each).height, getComputedStyle(each).fill]),
  overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
});"></iframe>"""


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    folder = tmp_path_factory.mktemp("page")
    (folder / FILE).write_text(SCRIPT)
    subprocess.run([sys.executable, "-m", "mtiac", "profile", "--html", "page.html", FILE], cwd=folder, check=True)
    page = (folder / "page.html").read_text(encoding="utf-8")
    (folder / "probe.html").write_text(PROBE.replace("PAGE", html.escape(page)), encoding="utf-8")
    flags = ["--headless", "--no-first-run", f"--user-data-dir={folder / 'user'}", "--dump-dom"]
    flags += [f"--disable-{each}" for each in ("gpu", "quic", "background-networking", "component-update", "sync")]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)  # root cannot start it otherwise
    done = subprocess.run([chromium, *flags, (folder / "probe.html").as_uri()], capture_output=True, timeout=300)
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", done.stdout.decode(), re.DOTALL)[1]))


def test_kernel_text_stays_text(seen):
    assert any(line.endswith(COMMENT) for line in seen["code"])
    assert seen["files"][0].endswith(FILE)
    assert seen["title"] == "Profile of 2 kernels"
    assert not {"script", "img", "b"} & set(seen["tags"])


def test_the_page_needs_nothing_else(seen):
    assert not {"link", "script", "iframe", "object", "use", "image"} & set(seen["tags"])
    assert not [name for name in seen["attributes"] if name == "src" or name.startswith("on")]
    assert seen["links"] == ["square", "nothing"]


def test_the_map_is_the_chips_grid_and_shows_which_pes_worked(seen):
    pes = seen["pes"]
    places = [(round(pe["y"]), round(pe["x"])) for pe in pes]
    assert places == sorted(set(places)) and [len(set(each)) for each in zip(*places, strict=True)] == [8, 8]
    assert min(pe["load"] for pe in pes[:3]) > max(pe["load"] for pe in pes[3:])


def test_the_charts_are_drawn_inside_their_frames(seen):
    assert len(seen["charts"]) == 2 * 3 and not seen["overflows"]
    for chart in seen["charts"]:
        assert chart["width"] > 200 and chart["parts"]
        for part in chart["parts"]:
            assert chart["left"] - 2 <= part["left"] <= part["right"] <= chart["right"] + 2
            assert chart["top"] - 2 <= part["top"] <= part["bottom"] <= chart["bottom"] + 2
    assert len(seen["tracks"]) >= 4  # both DMAs, the DPE and a core
    assert all(height > 0 and colour != "rgb(0, 0, 0)" for height, colour in seen["tracks"])
