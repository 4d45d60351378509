"""`ui` and `lcd` have the kit's limits and habits, under MicroPython and CPython alike."""


def test_limits(run):
    ran = run("""
        import ui
        label = ui.Label("ก" * 50)
        show(label.text(), ui.Label().text(), ui.Button("Go").text())
        for call in (lambda: ui.Label("a", x=1.0), lambda: label.value(2.5), lambda: label.text(7),
                     lambda: ui.tone(60.0), lambda: ui.tone(note=60), lambda: ui.Bar(parent=0)):
            show(raised(call).split(":")[0])
        chart = ui.Chart()
        show([chart.add_series(1) for _ in range(3)], raised(chart.add_series, 1))
        show(raised(ui.Table), raised(label.listen, "wiggled"), raised(ui.get, 40))
        while len(ui.list()) < 64:
            ui.Switch(value=True)
        show(raised(ui.Led))
        label.delete()
        show(label.text(), ui.Led().id(), ui.get(63).value())
    """)
    texts, *refusals, series, errors, full, reused = ran.shown
    assert texts == ["ก" * 42, "Label", ""]
    assert refusals == [["TypeError"]] * 6
    assert series == [[1, 2, 3], "RuntimeError: ui: add_series failed (max 4)"]
    assert errors[0] == "NotImplementedError: the virtual board lacks ui.Table, which the kit has"
    assert [error.split(":")[0] for error in errors[1:]] == ["ValueError"] * 2
    assert full == ["RuntimeError: ui: max 64 widgets"]
    assert reused == ["", 0, 1]


def test_one_tap_gives_one_event(run):
    taps = ["< ออก@1", "Two@2", "Switch@3", "Tick@4", "Slider=70@5", "Arc=-5@6", "Textarea=a=b@c@7"]
    ran = run(
        """
        import time, ui
        ui.Button("< ออก"), ui.Dropdown("One\\nTwo"), ui.Switch(), ui.Checkbox("Tick")
        ui.Slider(), ui.Arc(min=-90, max=90)
        typed = ui.Textarea()
        ui.Button("Hold").listen("released")
        while time.ticks_ms() < 9000:
            for event in ui.poll():
                show(time.ticks_ms() // 100, event["handle"], event["type"], event["value"])
            time.sleep_ms(50)
        show(typed.text(), ui.get(1).text())
        """,
        taps=[*taps, "Hold@8"],
    )
    assert ran.shown == [
        [10, 0, "clicked", 0],
        [20, 1, "value_changed", 1],
        [30, 2, "toggled", 1],
        [40, 3, "toggled", 1],
        [50, 4, "value_changed", 70],
        [60, 5, "value_changed", -5],
        [70, 6, "value_changed", 0],
        [80, 7, "released", 0],
        [80, 7, "clicked", 0],
        ["a=b@c", "Two"],
    ]


def test_the_console_tones_and_the_stored_program(run):
    ran = run("""
        import lcd, sensors, ui
        lcd.print("gone")
        lcd.clear()
        lcd.console("<b>a</b>", 1, None, sep="-", end="")
        lcd.print("<b>", markup=False)
        is_running = lambda: sensors.auto_status()["running"]
        show(is_running(), ui.tone(76, ui.WAVE_SINE, 140), ui.sfx(ui.SFX_GAME_OVER))
        show(is_running(), sensors.auto(), is_running())
        show(ui.program(), ui.program("x = 1"), ui.program(), ui.program(""), ui.program())
    """)
    assert ran.shown == [[True, None, None], [False, True, True], [None, True, "x = 1", None, None]]
    assert ran.hardware.console.lines() == ["a-1-None<b>"]
    tone, effect = ran.hardware.tones
    assert tone == {"seconds": 0, "note": 76, "wave": "sine", "velocity": 140, "ms": 150}
    assert effect["effect"] == 20
