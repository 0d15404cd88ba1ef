"""Reads an exported page in Chromium as a person would, and prints what it saw. It runs in Playwright's environment.

Usage: chromium_reader.py BROWSER PAGE [FOLDER FOR SCREENSHOTS]
"""

import json
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

TOKENS = "main .tokens span"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
CARD = """() => {
    const card = document.getElementById("card"), box = card.getBoundingClientRect();
    const text = (id) => document.getElementById(id).textContent;
    return card.hidden ? null : {
        place: text("place"), token: text("token"), note: text("note"),
        rows: [...card.querySelectorAll("tbody tr")].map((row) => [0, 2, 3].map((at) => row.cells[at].textContent)),
        chosen: card.querySelector(".chosen bdi").textContent,
        inside: box.left >= 0 && box.top >= 0 && box.right <= innerWidth && box.bottom <= innerHeight,
    };
}"""
# A file of the test's own, which the policy must keep out even if a script asks for it.
TRESPASS = """(address) => new Promise((resolve) => {
    const image = new Image();
    image.onload = () => resolve("loaded");
    document.addEventListener("securitypolicyviolation", (event) => resolve(event.effectiveDirective));
    image.src = address;
})"""


def opened(browser, file, seen, **options):
    page = browser.new_context(offline=True, **options).new_page()
    page.on("request", lambda request: seen["requests"].append(request.url))
    page.on("console", lambda message: seen["faults"].append(message.text))
    page.on("pageerror", lambda error: seen["faults"].append(str(error)))
    page.goto(file.as_uri())
    return page


def some_tokens(page):
    """All of a short page's, and a few from each part of a long one's."""
    tokens = page.locator(TOKENS).all()
    return list(enumerate(tokens))[:: len(tokens) // 12 or 1]


def with_mouse(page, seen, photograph):
    seen["folded"] = page.locator("body").inner_text()
    if tokens := page.locator(f"{TOKENS}:visible").all():
        tokens[min(len(tokens) - 1, 30)].hover()
    photograph(page, "light")
    for summary in page.locator("details:not([open]) > summary").element_handles():
        summary.click()
    seen["hovered"] = {}
    for index, token in some_tokens(page):
        if token.bounding_box()["width"]:
            token.hover()
            seen["hovered"][index] = page.evaluate(CARD)
    page.mouse.move(1, 1)
    seen["left"] = page.evaluate(CARD)
    seen["text"], seen["title"] = page.locator("body").inner_text(), page.title()
    seen["replies"] = [
        "".join(reply.locator(".tokens span").all_text_contents()) for reply in page.locator("article.reply").all()
    ]
    seen["elements"] = page.evaluate("[...new Set([...document.querySelectorAll('*')].map((one) => one.localName))]")
    photograph(page, "open", full_page=True)


def with_keyboard(page, seen, photograph):
    for _ in range(8):
        if not page.evaluate(CARD):
            page.keyboard.press("Tab")
    seen["keys"] = [page.evaluate(CARD)]
    photograph(page, "dark")
    for key in ("Tab", "End", "Home", "ArrowRight", "Escape"):
        page.keyboard.press(key)
        seen["keys"].append(page.evaluate(CARD))


def with_finger(page, seen, photograph):
    seen["taps"] = []
    if tokens := page.locator(f"{TOKENS}:visible").all():
        for target in (tokens[0], page.get_by_label("Next token")):
            target.tap()
            seen["taps"].append(page.evaluate(CARD))
        photograph(page, "phone")
        page.locator("h1").tap(position={"x": 1, "y": 1})
        seen["taps"].append(page.evaluate(CARD))
    seen["too_wide"] = page.evaluate("document.documentElement.scrollWidth > 375")


def main(chromium, name, folder=None):
    file, seen = Path(name), {"requests": [], "faults": [], "grounds": []}

    def photograph(page, view, **options):
        if folder:
            page.screenshot(path=Path(folder) / f"{file.stem}-{view}.png", **options)

    phone = {"viewport": {"width": 375, "height": 700}, "has_touch": True, "is_mobile": True}
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=QUIET) as browser:
        for use, options in ((with_mouse, {}), (with_keyboard, {"color_scheme": "dark"}), (with_finger, phone)):
            page = opened(browser, file, seen, **options)
            seen["grounds"].append(page.evaluate("getComputedStyle(document.documentElement).backgroundColor"))
            use(page, seen, photograph)
        report = json.loads(json.dumps(seen))
        picture = file.with_suffix(".svg")
        picture.write_text('<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>')
        print(json.dumps(report | {"trespass": page.evaluate(TRESPASS, picture.as_uri())}))


if __name__ == "__main__":
    main(*sys.argv[1:])
