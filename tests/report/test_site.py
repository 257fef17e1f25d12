"""The report's pages, in a real browser."""

import json

from tests.browser import PHONE


def test_the_reports_site(chromium, tmp_path, cli):
    browser = chromium
    browser.resize(PHONE)
    assert cli("report", "--out", tmp_path)[0] == 0
    results = json.loads((tmp_path / "results.json").read_text("utf-8"))
    winner = max((m for name, m in results["methods"].items() if "ablation" not in name), key=lambda m: m["mAP"])
    browser.visit(tmp_path / "index.html")
    assert browser.each(".finding")[0].startswith(f"{winner['label']} has the highest mAP: {winner['mAP']:.1%}")
    assert browser.each(".list", "getBoundingClientRect().bottom")[-1] < 667
    assert "optimistic" in browser.each("figcaption")[0]
    pages = browser.each("a[href$='.html']", "getAttribute('href')")
    assert len(pages) == 9
    for page in pages:
        browser.visit(tmp_path / page)
        assert browser.each("nav a", "href")[0] == (tmp_path / "index.html").as_uri()
