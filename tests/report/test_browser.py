"""The pages in real Chromium, at a phone's width and at a laptop's."""

import shutil

import pytest

from tests.report.results import EXAMPLES, FOREIGN, MARKUP

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# Anything that leaves its figure, its card or the window, and any box that hides its content.
FIND_CUT_OFF = """() => {
    document.querySelectorAll("details").forEach(each => each.open = true);
    const faults = [];
    const root = document.documentElement;
    if (root.scrollWidth > root.clientWidth) faults.push("the page scrolls sideways");
    for (const element of document.querySelectorAll("body *:not(svg *), svg text")) {
        const box = element.getBoundingClientRect();
        if (!box.width) continue;
        const frame = (element.parentElement.closest("svg, .card") ?? root).getBoundingClientRect();
        const outside = box.left < frame.left - 1 || box.right > frame.right + 1
            || box.top < frame.top - 2 || box.bottom > frame.bottom + 2;
        const hiding = element instanceof HTMLElement && element.clientWidth
            && element.scrollWidth > element.clientWidth + 1;
        if (outside || hiding) faults.push(element.textContent.slice(0, 40));
    }
    return faults;
}"""


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("needs Chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        running = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield running
        running.close()


@pytest.fixture
def tab(browser):
    with browser.new_context(offline=True) as context:
        yield context.new_page()


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_page_is_quiet_offline_and_whole(name, tab, page_of):
    messages, requests = [], []
    tab.on("console", lambda message: messages.append(message.text))
    tab.on("pageerror", lambda error: messages.append(str(error)))
    tab.on("request", lambda request: requests.append(request.url))
    address = page_of(name).as_uri()
    tab.goto(address)
    for width in (390, 1280):
        tab.set_viewport_size({"width": width, "height": 900})
        assert tab.evaluate(FIND_CUT_OFF) == [], width
    assert messages == []
    assert [url for url in requests if not url.startswith("data:")] == [address]
    ids = tab.eval_on_selector_all("[id]", "all => all.map(each => each.id)")
    assert len(ids) == len(set(ids))
    assert tab.locator("b, script").count() == 0


@pytest.mark.parametrize("name", ["26 classes", "50 members"])
def test_names_are_text_in_tables_and_figures(name, tab, page_of):
    tab.goto(page_of(name).as_uri())
    for place in ("tbody th", "svg text"):
        assert set(MARKUP + FOREIGN) <= set(tab.locator(place).all_text_contents())


def test_the_search_for_cut_off_text_can_fail(tab, page_of):
    tab.goto(page_of("2 classes").as_uri())
    tab.eval_on_selector("svg text", "text => text.textContent = 'wide '.repeat(99)")
    assert any("wide" in fault for fault in tab.evaluate(FIND_CUT_OFF))
