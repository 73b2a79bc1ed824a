"""From an empty folder to an analysis, in a real browser against the real server."""

import io
import os
import re
import zipfile

import numpy as np
import pandas as pd
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect
from pypdfium2 import PdfDocument

from tests.studies import PASSWORD, site, until
from tread.analysis.kinds.shoe.simulator import Shoe, draw_print
from tread.formats.scores import read_scores
from tread.intake.sheet.codes import SheetCode
from tread.intake.sheet.photos import jpeg, render_page
from tread.intake.sheet.simulator import photograph, simulate_photo, with_print

WCAG = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]
expect.set_options(timeout=180_000)


class Tab:
    """A page that notes script errors, accessibility faults and requests to other sites."""

    def __init__(self, browser, url, width):
        self.page = browser.new_context(viewport={"width": width, "height": 800}).new_page()
        self.page.set_default_timeout(180_000)
        self.faults = []
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on(
            "console", lambda m: "Content Security" in m.text and self.faults.append(m.text)
        )
        self.page.on("request", lambda r: r.url.startswith(url) or self.faults.append(r.url))

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def follow(self, name):
        self.page.get_by_role("link", name=name).first.click()

    def fill(self, values):
        for label, value in values.items():
            self.page.get_by_label(label).first.fill(value)

    def check(self, name):
        self.page.wait_for_load_state()
        if folder := os.environ.get("TREAD_SCREENSHOTS"):
            self.page.screenshot(path=f"{folder}/{name}.png", full_page=True)
        if self.page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            self.faults.append(f"{name} is wider than the screen")
        found = Axe().run(self.page, options={"runOnly": WCAG, "resultTypes": ["violations"]})
        if found.violations_count:
            self.faults.append(f"{name}: {found.generate_report()}")


def file(data):
    return {"name": "IMG.jpg", "mimeType": "image/jpeg", "buffer": data}


def take_part(tab, url, wearer, shares, check):
    """Returns the kit's id, and photos of prints made on the very pages that were downloaded."""
    page = tab.page
    page.goto(url)
    check("landing")
    tab.follow("Take part")
    tab.press("Continue")
    expect(page.get_by_role("alert")).to_contain_text("confirm your age")
    check("consent")
    for label in ("I am 18 or older", "I have read", shares):
        page.get_by_label(label).check()
    tab.press("Continue")
    check("shoes")
    tab.fill({"Brand": "Acme", "Model": "Trail 4", "Size on": "6", "Length": "26,5", "Width": "10"})
    page.get_by_label("Which kind").select_option("us-men")
    page.get_by_label("Centimetres", exact=True).check()
    tab.press("Continue")
    check("kit")
    page.get_by_label("Letter").check()
    tab.press("Make my kit")
    check("home")
    with page.expect_download() as download:
        tab.follow("Download the kit")
    pdf, shoe = download.value.path().read_bytes(), Shoe(0, 6, "left", wearer)
    taken = []
    for number in (1, 2):
        sheet = render_page(pdf, len(PdfDocument(pdf)) - number, 200).pixels
        sheet = with_print(sheet, 200, draw_print(shoe, seed=number).pixels, 150)
        taken.append(photograph(sheet, 200, seed=number, megapixels=3).jpeg())
    return page.locator("h2 .code").inner_text(), taken


def test_from_a_kitchen_floor_to_a_report(browser, tmp_path, run):
    with site(tmp_path / "study") as server:
        lead = Tab(browser, server.url, 1280)
        desk = lead.page
        desk.goto(re.search(r"http\S+/setup/\S+", server.log.read_text())[0])
        lead.fill({"Name": "lead", "Password": PASSWORD})
        lead.check("setup")
        lead.press("Continue")
        lead.fill({"Text": "# What we ask\n\nPrints of a shoe, for research.\n\nYou may withdraw."})
        lead.press("Publish")
        lead.fill({"Actions": "step", "Views": "bottom", "Replicates": "2"})
        lead.press("Save the procedure")
        lead.check("settings")

        phone = Tab(browser, server.url, 360)
        page = phone.page
        kit, taken = take_part(phone, server.url, 1, "Yes, anyone", phone.check)
        link = page.url
        blurred = simulate_photo(SheetCode(kit, "left", "step", 1), fault="blurred", megapixels=3)
        page.get_by_label("Take a photo").first.set_input_files(file(blurred))
        expect(page.locator(".upload.bad")).to_contain_text("blurred")
        expect(page.locator(".upload.bad")).to_contain_text("IMG.jpg")
        page.route("**/photos", lambda route: route.abort(), times=1)  # a weak signal
        page.get_by_label("Choose files").set_input_files([file(data) for data in taken])
        expect(page.locator("#kits")).to_contain_text("2 of 3 photos received")
        expect(page.locator(".slots .missing")).to_contain_text("Bottom")
        sole = jpeg(np.random.default_rng(0).integers(90, 140, (600, 800, 3), np.uint8))
        page.get_by_label("Choose a file").set_input_files(file(sole))
        expect(page.locator(".thanks img")).not_to_have_js_property("naturalWidth", 0)
        phone.check("thanks")

        _, taken = take_part(phone, server.url, 2, "No, only", lambda name: None)
        page.get_by_label("Choose files").set_input_files([file(data) for data in taken])
        expect(page.locator("#kits")).to_contain_text("2 of 3 photos received")

        lead.follow("Review")
        lead.check("review")
        with desk.expect_navigation():
            desk.keyboard.press("c")
        desk.locator("#stage").click()
        lead.check("corners")
        lead.follow("Review")
        desk.wait_for_load_state()
        while desk.locator("#reason").count():
            keys = ["a"] if "Step" in desk.locator("h2").inner_text() else ["r", "p", "Enter"]
            with desk.expect_navigation():
                for key in keys:
                    desk.keyboard.press(key)
        page.goto(link)
        expect(page.locator(".slots .bad")).to_contain_text("personal details")

        lead.follow("Analysis")
        lead.press("Start an analysis")
        expect(desk.get_by_role("button", name="Cancel")).to_be_visible()
        server.stop()
        server.start()
        expect(desk.locator("#stage")).to_have_text("Finished")
        lead.check("analysis")
        lead.follow("Open the latest report")
        expect(desk.locator("h1")).to_contain_text("shoe")
        desk.go_back()

        lead.follow("Export")
        with desk.expect_download() as download:
            lead.press("Download")
        archive = zipfile.ZipFile(download.value.path())
        assert len(pd.read_csv(io.BytesIO(archive.read("manifest.csv")))) == 2

        run("analyze", tmp_path / "study", "--out", tmp_path / "results", "--workers", 1)
        scores = read_scores(tmp_path / "results" / "scores.zarr")
        mated = scores["source_a"] == scores["source_b"]
        assert (mated.sum(), len(scores)) == (2, 6)
        assert set(scores["class_a"]) == {"acme/trail4/us-men-6/left"}
        assert scores["score"][mated].min() > scores["score"][~mated].max()

        lead.follow("Dashboard")
        lead.check("dashboard")
        phone.follow("Your consent")
        phone.check("choices")
        phone.follow("Withdraw")
        page.get_by_label("Yes, delete").check()
        phone.check("withdraw")
        phone.press("Withdraw")
        assert page.goto(link).status == 404
        phone.check("gone")
        until(lambda: not (tmp_path / "results" / "report.html").exists())
        for section in ("Classes", "Export", "Kits", "People", "Audit", "Account", "Withdrawals"):
            lead.follow(section)
            lead.check(section.lower())
        expect(desk.locator("tbody")).to_contain_text(download.value.suggested_filename)
        assert link.split("/")[-2] not in server.log.read_text()
    assert not lead.faults + phone.faults, "\n".join(lead.faults + phone.faults)
