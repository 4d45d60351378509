"""`sim --screen` in a real browser. Each test saves its own lab.py, which the board then runs."""

import base64
import shutil
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler
from textwrap import dedent

import pytest
from playwright.sync_api import expect

from tests.support.cli import EXAMPLES, bento_pack
from tests.support.screens import chromium, running_screen

pytestmark = [pytest.mark.chromium, pytest.mark.slow]
expect.set_options(timeout=90_000)

PRINT_EVENTS = """
while True:
    for event in ui.poll():
        print(event["handle"], event["type"], event["value"], end=";")
    time.sleep_ms(20)
"""
PRINT_VERDICTS = """
edge_ai.select([row["name"] for row in edge_ai.models()].index(TITLE))
edge_ai.on_result(lambda result: print(result["label"], end=";"))
time.sleep(600)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = shutil.copytree(EXAMPLES, tmp_path_factory.mktemp("screen") / "lab")
    (folder / "lab.py").touch()
    assert bento_pack("add-model", "fall.tflite", "--port", "virtual", cwd=folder).returncode == 0
    return folder


@pytest.fixture(scope="module")
def page(folder):
    microphone = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    microphone.append(f"--use-file-for-fake-audio-capture={folder / 'keywords_sample.wav'}")
    with (
        running_screen(folder, "--run", "lab.py") as (_, address),
        chromium(*microphone) as browser,
    ):
        page, faults = browser.new_page(), []
        page.set_default_timeout(90_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda r: r.url.startswith(address.split("?")[0]) or faults.append(r))
        page.goto(address)
        yield page
        assert not faults


@pytest.fixture
def save(folder, page, request):
    """Gives the page's output, once the new script has started."""

    def save(*parts):
        started = f"import edge_ai, gpio, lcd, time, ui\nprint('{request.node.name}', end=';')\n"
        (folder / "lab.py").write_text(started + "\n".join(map(dedent, parts)), encoding="utf-8")
        expect(page.locator("#output")).to_contain_text(request.node.name)
        return page.locator("#output")

    return save


def test_taps_a_dropdown_and_the_keyboard_each_give_one_event(page, save):
    widgets = 'ui.Button("< ออก"), ui.Dropdown("One\\nTwo"), ui.Slider(value=5), ui.Switch()'
    output = save(widgets, "ui.Checkbox('Tick'), ui.Arc(value=50)", PRINT_EVENTS)
    panel = page.locator("#widgets")
    panel.get_by_role("button", name="< ออก").click()
    panel.get_by_role("combobox").select_option("Two")
    panel.get_by_role("button").focus()
    for key in "Enter", None, "ArrowRight", "Space", "Space", "ArrowLeft":
        if key:
            page.keyboard.press(key)
        page.keyboard.press("Tab")
    expect(output).to_contain_text(
        ";0 clicked 0;1 value_changed 1;0 clicked 0;2 value_changed 6;3 toggled 1;4 toggled 1;"
        "5 value_changed 49;"
    )


def test_a_reload_finds_the_script_still_running(page, save):
    output = save('ui.Button("Go"), lcd.print("before"), gpio.led(0).on()', PRINT_EVENTS)
    page.get_by_role("button", name="Go").click()
    expect(output).to_contain_text(";0 clicked 0;")
    page.reload()
    page.get_by_role("button", name="Go").click()
    expect(output).to_contain_text(";0 clicked 0;0 clicked 0;")
    page.get_by_role("button", name="Console").click()
    expect(page.locator("#drawer")).to_have_text("before")
    expect(page.get_by_role("img", name="LED1 is on")).to_be_visible()
    page.get_by_role("button", name="Console").click()


def test_a_scripts_text_is_text(page, save):
    hostile = "<img src=x onerror=window.ran=1><script>window.ran=1</script>"
    output = save(f"""
        text = {hostile!r}
        ui.Label(text), ui.Button(text), ui.Dropdown(text), ui.Checkbox(text), ui.Seg7(text)
        lcd.print(text + '<span class=ok>ok<span class="x" onclick=window.ran=1>')
        raise ValueError(text)
    """)
    expect(output).to_contain_text(f'File "lab.py", line 7, in <module> ValueError: {hostile}')
    expect(page.locator("#script-state")).to_have_text("Failed")
    expect(page.locator(".widget")).to_have_text([hostile] * 5)
    expect(page.locator("#drawer")).to_have_text(hostile + "ok")
    expect(page.locator("#drawer .ok")).to_have_text("ok")
    assert page.locator("body img, body script, [onclick]").count() == 0
    assert page.evaluate("window.ran") is None


def test_the_bench_the_speaker_and_the_stop_button(page, save):
    output = save("""
        import sensors
        try:
            while not gpio.button(0).is_pressed():
                time.sleep_ms(20)
            print(sensors.sht40.humidity(), end=";")
            ui.tone(69)
            time.sleep(600)
        finally:
            print("tidied")
    """)
    page.get_by_role("slider", name="Humidity").fill("81")
    page.get_by_role("button", name="User button").hover()
    page.mouse.down()
    expect(output).to_contain_text(";81.0;")
    page.mouse.up()
    expect(page.locator("#tone")).to_have_text("Note 69")
    page.get_by_role("button", name="Stop").click()
    expect(output).to_contain_text(";81.0;tidied")
    expect(page.locator("#script-state")).to_have_text("Stopped")
    page.get_by_role("button", name="Run").click()
    expect(output).not_to_contain_text("tidied")


def drop(page, name, data):
    transfer = page.evaluate_handle(
        """([name, data]) => {
            const transfer = new DataTransfer();
            const bytes = Uint8Array.from(atob(data), (letter) => letter.charCodeAt());
            transfer.items.add(new File([bytes], name));
            return transfer;
        }""",
        [name, base64.b64encode(data).decode()],
    )
    page.dispatch_event("#kit", "drop", {"dataTransfer": transfer})


def test_a_dropped_recording_is_played(page, save, folder):
    output = save('TITLE = "Fall Detection"', PRINT_VERDICTS)
    drop(page, "notes.csv", b"not,a\nrecording,at all\n")
    expect(page.get_by_role("alert")).to_contain_text("notes.csv")
    drop(page, "../ล้ม.csv", (folder / "fall_sample.csv").read_bytes())
    expect(output).to_contain_text(";fall;")
    expect(page.get_by_text("playing .._ล้ม.csv")).to_be_visible()


def test_a_model_added_meanwhile_hears_the_microphone(page, save, folder):
    output = save('TITLE = "Yes or No"', PRINT_VERDICTS)
    expect(output).to_contain_text("ValueError")
    save("time.sleep(0 if edge_ai.count() > 7 else 600)", 'TITLE = "Yes or No"', PRINT_VERDICTS)
    expect(page.locator("#script-state")).to_have_text("Running")
    added = bento_pack("add-model", "keywords.tflite", "--port", "virtual", cwd=folder)
    assert added.returncode == 0, added.stderr
    expect(output).to_contain_text(";unlabelled;")
    page.get_by_role("button", name="Use my microphone").click()
    expect(output).to_contain_text(";yes;")
    expect(output).to_contain_text(";no;")
    expect(page.locator("#active")).to_have_text("Yes or No")


def test_another_site_cannot_connect_even_with_the_token(page, tmp_path):
    class Site(SimpleHTTPRequestHandler):
        def translate_path(self, path):
            return str(tmp_path)

    socket = page.url.replace("http", "ws").replace("?token=", "") + "/socket"
    connect = """(address) => new Promise((resolve) => {
        const socket = new WebSocket(address);
        socket.onopen = socket.onerror = ({ type }) => resolve(type);
    })"""
    with HTTPServer(("127.0.0.1", 0), Site) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        foreign = page.context.browser.new_page()
        foreign.goto(f"http://127.0.0.1:{site.server_port}/")
        outcomes = page.evaluate(connect, socket), foreign.evaluate(connect, socket)
        foreign.close()
        site.shutdown()
    assert outcomes == ("open", "error")
