"""The lesson in real Chromium, at a projector's size."""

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
    page.get_by_text("Leak it into the fit set").click()
    expect(words()).to_contain_text("below chance")

    advance(3, "Decodable, but not detectable")
    expect(words()).to_contain_text("the fingerprint of a leak")
    page.get_by_role("slider").press("Home")
    expect(words()).not_to_contain_text("fingerprint")

    advance(4, "The same on real data")
    expect(page.locator(".gallery img")).to_have_count(5)
    page.get_by_text("Leak the trousers").click()
    expect(words()).to_contain_text("OOD class. 0% of their nearest fit pictures are trousers")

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
        page.get_by_role("radio", name="Leak", exact=True).click()
        expect(page.get_by_test_id("stAlert")).to_contain_text(verdict)
        page.get_by_role("button", name="Another split").click()


def test_a_steps_link_opens_it_and_its_split_opens_in_explore(page, address):
    page.goto(f"{address}/learn?step=5")
    page.get_by_role("link", name="Open this in Explore").click()
    expect(page.locator(".verdict")).to_contain_text("The head was trained on Trouser")
