"""`sensors`, `gpio`, the microphone, the network and the callbacks follow the bench."""

from pathlib import Path

import numpy as np
import pytest

from packager.engine.contract import Sensor
from packager.recordings.recording import recording_in_memory


def test_sensors_sense_the_bench(run):
    settings = "roll=30 pitch=-20 temperature=31 humidity=80 pressure=1003.25 distance=0.5"
    settings += " heading=100 pot=25 slider=40 touch1=1"
    ran = run(
        """
        import dsp, sensors, time
        time.sleep(2)
        show(*dsp.tilt(*sensors.bmi270.acceleration()))
        heading = dsp.compass(*sensors.bmm350.magnetic())
        show(sensors.dps368.altitude(), heading, sensors.pot.voltage())
        everything = sensors.read_all()
        show(everything["sht40"], everything["capsense"], sorted(everything["bmi270"]))
        show(sensors.radar_range()["distance_m"], sensors.radar()["presence"])
        sensors.radar_config(60)
        show(sensors.radar_range()["distance_m"], raised(sensors.radar_config, 61)[:10])
        """,
        bench=[f"{setting}@1" for setting in settings.split()],
    )
    tilt, derived, (air, touch, axes), seen, unseen = ran.shown
    assert tilt == pytest.approx([30, -20], abs=0.5)
    assert derived == pytest.approx([84.3, 100, 0.825])
    assert air == {"temperature": 31, "humidity": 80}
    assert touch == {"btn0": False, "btn1": True, "slider": 40}
    assert axes == ["ax", "ay", "az", "gx", "gy", "gz"]
    assert (seen, unseen) == ([0.5, True], [0, "ValueError"])


def test_leds_and_the_button(run):
    ran = run(
        """
        import gpio, time
        show(gpio.button(0).value(), raised(gpio.led, 5)[:10], gpio.led(3).name())
        gpio.led(0).toggle(), gpio.led(1).brightness(40), gpio.led(2).brightness(40)
        gpio.led(3).hold(100, 1000), gpio.led(4).value(True)
        show(gpio.button(0).value(), gpio.led(1).duty(), gpio.led(0).value(), time.ticks_ms())
        """,
        bench=["button=1@0.5"],
    )
    assert ran.shown == [[1, "ValueError", "RGB_BLUE"], [0, 40, 1, 1012]]
    assert ran.hardware.leds == [100, 0, 40, 100, 100]  # LED 1 has no PWM to hold its level.


def test_the_microphone_gives_a_recordings_samples_in_order(run):
    ramp = recording_in_memory(Path("ramp"), Sensor.MIC, np.arange(32000)[:, None] / 32768)
    ran = run(
        """
        import array, time
        from machine import PDM_PCM
        pins, samples = {"sck": "P8_5", "data": "P8_6"}, array.array("h", [0] * 1000)
        show(raised(PDM_PCM, 0, sample_rate=11025, **pins)[:10])
        mic = PDM_PCM(0, **pins)
        show(mic.readinto(samples), samples[0], samples[-1], time.ticks_ms() // 10)
        time.sleep(1)
        show(mic.pending(), *mic.stats(samples)[:2])
        mic.deinit()
        show(raised(mic.readinto, samples)[:7])
        mic = PDM_PCM(0, sample_rate=8000, format=PDM_PCM.STEREO, right_gain=14, **pins)
        mic.irq(lambda mic: show(samples[2] - samples[0], samples[3] - samples[1]))
        mic.readinto(samples)
        show("returned")
        time.sleep(1)
        """,
        recordings=[ramp],
    )
    assert ran.shown == [
        ["ValueError"],
        [2000, 4096, 5095, 32],
        [625, int(np.arange(1000).std()), 500],
        ["OSError"],
        ["returned"],
        [2, 1],
    ]


def test_what_is_published_goes_nowhere(run):
    ran = run("""
        import mqtt, wifi
        show(wifi.ip(), mqtt.connect("broker.invalid"), raised(mqtt.publish, "a", "b"))
        show(wifi.connect("lab", "secret"), wifi.status()["mode"], mqtt.connect("broker.invalid"))
        mqtt.subscribe("lab/+/ล้ม")
        mqtt.publish("lab/1/ล้ม", "ใช่"), mqtt.publish("lab/other", b"\\xff")
        topic, payload = mqtt.get_message()
        show(topic, payload.decode(), mqtt.get_message())
    """)
    assert ran.shown == [
        ["0.0.0.0", False, "OSError: MQTT not connected"],
        [True, "sta", True],
        ["lab/1/ล้ม", "ใช่", None],
    ]
    sent = [(message["topic"], message["payload"]) for message in ran.hardware.published]
    assert sent == [("lab/1/ล้ม", "ใช่"), ("lab/other", "\\xff")]


def test_callbacks_come_on_a_change_and_once_a_second(run):
    ran = run(
        """
        import deepcraft, edge_ai, time
        edge_ai.on_result(lambda result: show(time.ticks_ms() // 100, result["label"]))
        edge_ai.select(6)
        time.sleep(2)
        edge_ai.on_result(None)
        model, events = deepcraft.DeepcraftModel(), []
        model.set_event_cb(lambda event, value: events.append((event, value)))
        model.start()
        while len(events) < 2:  # With no sleep.
            state = model.state() + 0 * edge_ai.active()
        model.stop()
        show(events, state, model.state(), edge_ai.latency() > 0)
        """,
        bench=["roll=90@1.45"],
    )
    *verdicts, (events, *states) = ran.shown
    assert verdicts == [[1, "flat"], [11, "flat"], [15, "tilted"]]
    assert (events, states) == ([[0, 0], [2, 88 * 256 + 1], [4, 0]], [1, 0, True])
