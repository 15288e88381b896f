"""The listening page, filled in by a real browser."""

import json
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait
from test_listening import PAIRS

from abccont.evaluation.listening import build_test
from abccont.evaluation.listening_files import read_listeners
from abccont.evaluation.listening_results import score_answers

CHROMIUM, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
pytestmark = pytest.mark.skipif(not (CHROMIUM and DRIVER), reason="needs chromium and chromium-driver")


def start_browser(downloads):
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    flags = "headless no-first-run disable-gpu disable-quic disable-sync disable-dev-shm-usage mute-audio"
    for flag in [*flags.split(), "disable-background-networking", "disable-component-update"]:
        options.add_argument(f"--{flag}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(DRIVER))


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = tmp_path_factory.mktemp("listening")
    page, key = build_test(PAIRS)
    (folder / "test.html").write_text(page)
    with start_browser(folder) as browser:
        browser.get((folder / "test.html").as_uri())
        wait_for_start(browser)
        yield browser, folder, key


@pytest.fixture
def browser(session):
    browser = session[0]
    browser.execute_script("localStorage.clear()")
    reload(browser)
    choose(browser, "background", "amateur")
    click(browser, "#next")
    yield browser
    assert not [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"]


def reload(browser):
    browser.refresh()
    wait_for_start(browser)


def wait_for_start(browser):
    WebDriverWait(browser, 30, 0.05).until(lambda _: browser.execute_script("return Boolean(state)"))


def click(root, selector):
    root.find_element(By.CSS_SELECTOR, selector).click()


def choose(root, question, value):
    click(root, f'[data-question="{question}"][value="{value}"]')


def pitches_played(browser, button):
    """What the page hands to Web Audio when the button is pressed."""
    browser.execute_script("""
        window.heard = [];
        window.Oscillator ??= OscillatorNode;
        window.OscillatorNode = function (audio, options) {
            heard.push(Math.round(69 + 12 * Math.log2(options.frequency / 440)));
            return new Oscillator(audio, options);
        };""")
    button.click()
    assert button.get_attribute("aria-pressed") == "true"
    return browser.execute_script("return heard")


def test_a_listener_who_always_picks_the_real_version_is_scored_so(browser, session):
    _, folder, key = session
    for _ in PAIRS:
        for letter, card in zip("AB", browser.find_elements(By.CLASS_NAME, "version"), strict=True):
            # Of these pairs' versions, only the real ones end on G.
            is_real = pitches_played(browser, card.find_element(By.CLASS_NAME, "play"))[-1] == 67
            choose(card, "musicality", 9 if is_real else 4)
            choose(card, "style", 10 if is_real else 1)
            choose(card, "computer", json.dumps(not is_real))
            if is_real:
                choose(browser, "preferred", letter)
        click(browser, "#next")
        reload(browser)
    assert "2 of the 2" in browser.find_element(By.ID, "tally").text
    click(browser, "#save")
    files = WebDriverWait(browser, 30, 0.05).until(lambda _: list(folder.glob("answers-*.json")))
    measures = score_answers(key, read_listeners(files, key)).systems["model"]["amateur"]
    assert {name: value.mean for name, value in measures.items()} == {
        "generated_preferred": 0,
        "musicality_real": 9,
        "musicality_generated": 4,
        "musicality_difference": -5,
        "style_real": 10,
        "style_generated": 1,
        "style_difference": -9,
        "real_called_computer": 0,
        "generated_called_computer": 1,
    }


def test_answers_are_still_there_after_a_reload_and_only_on_their_own_tune(browser):
    def checked():
        inputs = browser.find_elements(By.CSS_SELECTOR, "#pair input:checked")
        return [each.get_attribute("value") for each in inputs]

    choose(browser, "style", 7)
    choose(browser, "preferred", "B")
    for _ in range(10):
        reload(browser)
        assert checked() == ["7", "B"]
    click(browser, "#next")
    assert checked() == []
    click(browser, "#back")
    assert checked() == ["7", "B"]


def test_the_player_is_audible_and_does_not_clip(browser):
    script = """
        const audio = new OfflineAudioContext(1, 44100, 44100);
        Player.schedule(audio, arguments[0]);
        return audio.startRendering().then((sound) => sound.getChannelData(0).reduce((a, b) => Math.max(a, b, -b)));
    """
    for chord in ([69], [43, 55, 62, 67, 71, 74]):
        assert 0.3 < browser.execute_script(script, [[0, 0.5, pitch] for pitch in chord]) < 1


def test_a_phone_needs_no_sideways_scrolling(browser):
    metrics = {"width": 340, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 340
    assert browser.execute_script("return [...document.images].every((image) => image.naturalWidth > 0)")
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
