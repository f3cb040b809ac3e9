"""The lesson in real Chromium, at a projector's size."""

import re

from playwright.sync_api import expect

from benchmarks.browser import idle
from oodleak_core.views.glossary import TERMS


def test_walk_all_the_steps(page, address):
    def words():
        return page.locator(".st-key-words")

    def arrive(step, title):
        expect(page.get_by_role("heading", name=f"{step}. {title}")).to_be_visible()
        idle(page)
        for part in (words(), *page.locator("canvas.marks").all(), *page.locator("dl").all()):
            expect(part).to_be_in_viewport(ratio=1)

    def advance(step, title):
        page.get_by_role("button", name="Next").click()
        arrive(step, title)
        assert f"step={step}" in page.url

    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto(f"{address}/learn")
    arrive(1, "What a detector does")
    expect(page.locator("dl")).to_contain_text(TERMS["AUROC"])
    page.get_by_role("slider").press("Home")
    expect(words()).to_contain_text("catches 100% of the trousers, and wrongly flags 100%")

    advance(2, "A leak swallows the class")
    expect(page.get_by_text("Made-up points")).to_be_visible()
    expect(words()).to_contain_text("It holds 0% of the orange points")
    page.get_by_role("slider").press("ArrowLeft")
    expect(words()).to_contain_text("3.25")
    page.get_by_text("Leak it into the fit set").click()
    expect(words()).to_contain_text("below chance")

    advance(3, "Decodable, but not detectable")
    expect(words()).to_contain_text("the fingerprint of a leak")
    page.get_by_role("slider").press("Home")
    expect(words()).not_to_contain_text("fingerprint")

    advance(4, "The same on real data")
    expect(page.locator(".gallery img")).to_have_count(5)
    page.get_by_text("Leak the trousers").click()
    expect(words()).to_contain_text(re.compile(r"island melts.*\s0% of their nearest fit", re.S))

    advance(5, "A clean fit set is not enough")
    page.get_by_role("radio", name="Leave-class-out").click()
    expect(words()).to_contain_text("trained again without them")

    advance(6, "Symptoms mislead")
    page.get_by_role("radio", name="The best leaked class").click()
    expect(words()).to_contain_text("did leak, yet has")

    advance(7, "Leak or not?")
    for number, verdict in ((1, "Right. It leaks"), (2, "Not so. No leak")):
        expect(page.get_by_text(f"Split {number} of 5")).to_be_visible()
        idle(page)
        page.get_by_role("button", name="Leak", exact=True).click()
        expect(page.get_by_test_id("stAlert")).to_contain_text(verdict)
        arrive(7, "Leak or not?")
        page.get_by_role("button", name="Another split").press("Enter")
    for number in (3, 4, 5):
        expect(page.get_by_text(f"Split {number} of 5")).to_be_visible()
        idle(page)
        page.keyboard.press("Enter")  # the button has kept the focus
    expect(words()).to_contain_text("You got 1 of 5 right")

    page.go_back()
    arrive(6, "Symptoms mislead")
    expect(words()).to_contain_text("did leak, yet has")


def test_a_steps_split_opens_in_explore_and_back_returns_to_the_step(page, address):
    page.goto(f"{address}/learn?step=5")
    page.get_by_role("link", name="Open this in Explore").click()
    expect(page.get_by_text("trained on every class, Trouser too")).to_be_visible()
    idle(page)
    page.go_back()
    expect(page.get_by_role("heading", name="5. A clean fit set")).to_be_visible()
