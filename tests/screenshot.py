"""Remake the README's picture of the explorer, from the synthetic pedestrians: make screenshot"""

import tempfile
from pathlib import Path

import reidlib
from reidlib.catalogue.pages import write_rank_lists
from reidlib.core.synthetic import drawn_pedestrians
from tests.browser import Browser

PICTURE = Path(__file__).parents[1] / "docs/explorer.png"
SCREEN = (1080, 540)

if __name__ == "__main__":
    data, drawings = drawn_pedestrians()
    methods = {"Euclidean": reidlib.Pipeline(), "Re-ranked": reidlib.Pipeline(rerank="k-reciprocal", k1=9, k2=3)}
    results = {label: method.evaluate(data, top=10) for label, method in methods.items()}
    with tempfile.TemporaryDirectory() as folder, Browser() as browser:
        page = Path(folder, "explorer.html")
        write_rank_lists(page, "drawn pedestrians", data, results, drawings)
        browser.resize(SCREEN)
        browser.visit(page, "#sort=gain&show=rescued")
        browser.execute_script("scrollBy(0, document.forms[0].getBoundingClientRect().top - 5)")
        browser.until(lambda: all(browser.each("article:nth-child(-n + 2) img", "complete")))
        browser.save_screenshot(PICTURE)
