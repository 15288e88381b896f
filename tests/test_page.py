"""The page of versions, used in a real browser."""

import io
import shutil

import mido
import pytest
from oracle import abc2midi
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait
from test_listening_page import CHROMIUM, DRIVER, pitches_played, start_browser
from test_originality import OPENING, index_of, new_bars
from toys import refusal, run

import abccont
from abccont.generation import page
from abccont.generation.continuer import Continuer
from abccont.generation.folders import Destination, generate_files
from abccont.generation.options import Options
from abccont.generation.page import name_bars

TITLE = 'Ríl <b>&amp; "Co"</b> </pre> \'tis'
TUNE = OPENING.replace("Toy 1", TITLE)
needs_browser = pytest.mark.skipif(not (CHROMIUM and DRIVER), reason="needs chromium and chromium-driver")


@pytest.fixture(scope="module")
def session(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    model = shutil.copytree(tiny_model, folder / "model")
    index_of({"<i>Old</i>": new_bars(abccont.suggest(TUNE, 2, model=model)[0])}).save(model)
    versions = abccont.suggest(TUNE, 2, model=model, allow_reproductions=True, page=folder / "page.html")
    with start_browser(folder) as browser:
        browser.get((folder / "page.html").as_uri())
        yield browser, browser.find_elements(By.TAG_NAME, "article"), versions, folder
        assert not [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"]


@needs_browser
def test_titles_stay_text_and_the_nearest_tune_is_named(session):
    browser, cards, _, _ = session
    assert browser.find_element(By.TAG_NAME, "h1").text == TITLE
    assert "Reproduces the training tune: <i>Old</i>, which shares bars 9\u201316." in cards[0].text
    assert "Reproduces" not in cards[1].text


@needs_browser
def test_each_version_plays_its_own_notes(session):
    browser, cards, versions, _ = session
    for card, version in zip(cards, versions, strict=True):
        new, whole = card.find_elements(By.CSS_SELECTOR, "[data-clip]")
        notes = abc2midi(version).notes
        assert pitches_played(browser, whole) == [pitch for _, pitch in notes]
        assert pitches_played(browser, new) == [pitch for onset, pitch in notes if onset >= 6 * 4 * 480]


@needs_browser
def test_copying_and_saving_give_the_version(session):
    browser, cards, versions, folder = session
    browser.set_permissions("clipboard-read", "granted")
    cards[1].find_element(By.CLASS_NAME, "copy").click()
    WebDriverWait(browser, 30).until(lambda _: "Copied" in cards[1].text)
    assert browser.execute_script("return await navigator.clipboard.readText()") == versions[1]

    def save(label):
        link = cards[1].find_element(By.LINK_TEXT, label)
        link.click()
        path = folder / link.get_attribute("download")
        WebDriverWait(browser, 30).until(lambda _: path.exists() and path.stat().st_size)
        return path.read_bytes()

    assert save("Save ABC").decode() == versions[1]
    struck = [
        event.note for event in mido.MidiFile(file=io.BytesIO(save("Save MIDI"))) if event.type == "note_on"
    ]
    assert struck == [pitch for _, pitch in abc2midi(versions[1]).notes]


@needs_browser
@pytest.mark.parametrize("width", [320, 1200])
def test_every_score_shows_and_nothing_overflows(width, session):
    browser = session[0]
    metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    drawn = "return [...document.images].filter(image => image.complete && image.naturalWidth).length"
    WebDriverWait(browser, 30).until(lambda _: browser.execute_script(drawn) == 3)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width


def test_tunes_past_the_limits_are_left_off_and_counted(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "MAX_VERSIONS", 2)
    long = OPENING.replace("K:C", f"N:{'x' * page.MAX_CHARACTERS}\nK:C")
    (tmp_path / "book.abc").write_text("\n".join([long, OPENING, OPENING, OPENING]))
    destination = Destination(str(tmp_path / "out.abc"), page=tmp_path / "page.html")
    tally = generate_files(
        [str(tmp_path / "book.abc")], Continuer(tiny_model), Options(redo=3), destination, print
    )
    shown = (tmp_path / "page.html").read_text()
    assert tally.continued == 4 and shown.count("<article>") == 2
    assert tally.notices[0].startswith("Tunes left off the page: 2") and tally.notices[0] in shown


def test_a_page_replaces_nothing(tiny_model, tmp_path):
    (tmp_path / "page.html").write_text("mine")
    result = run(
        "generate", "-", "--model", tiny_model, "--page", tmp_path / "page.html", stdin=TUNE.encode()
    )
    assert "already exists" in refusal(result)
    assert (tmp_path / "page.html").read_text() == "mine"


def test_bars_are_named_in_runs():
    assert (name_bars([9]), name_bars([9, 10, 11, 14])) == ("bar 9", "bars 9\u201311, 14")
