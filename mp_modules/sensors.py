"""The kit's `sensors` module. What they sense is set on the virtual board's bench."""

import math as _math

import kit_arguments as _check
import virtual_time as _time
from cm55_link import call as _call

_NAMES = ("bmi270", "dps368", "sht40", "bmm350", "capsense", "pot")  # Bits of the task's mask.
_I2C_ADDRESSES = (0x08, 0x44, 0x68, 0x77)  # CapSense, SHT40, BMI270 and DPS368.
_SEA_LEVEL_HPA, _METRES_PER_HPA = 1013.25, 8.43
_FIELD_NORTH_UT, _FIELD_DOWN_UT = 41.0, 11.0  # The Earth's, near Bangkok.
_POT_FULL_SCALE, _POT_VOLTS = 65535, 3.3
_RADAR_BIN_METRES, _RADAR_FRAME_MS = 0.33, 5
_RADAR_DB_AT_1_M = 30.0

_radar_threshold_db = 6.0


def _condition(name):
    return _call("conditions")[name]


class _Bmi270:
    def motion(self):
        """(ax, ay, az, gx, gy, gz) in m/s2 and deg/s, on the board's own axes."""
        return tuple(_call("motion"))

    def acceleration(self):
        return self.motion()[:3]

    def gyroscope(self):
        return self.motion()[3:]

    def temperature(self):
        return _condition("temperature")

    def chip_id(self):
        return 0x24


class _Dps368:
    def pressure(self):
        return _condition("pressure")

    def temperature(self):
        return _condition("temperature")

    def pressure_temperature(self):
        return self.pressure(), self.temperature()

    def altitude(self):
        return (_SEA_LEVEL_HPA - self.pressure()) * _METRES_PER_HPA


class _Sht40:
    def temperature(self):
        return _condition("temperature")

    def humidity(self):
        return _condition("humidity")

    def temperature_humidity(self):
        return self.temperature(), self.humidity()


class _Bmm350:
    def magnetic(self):
        angle = _math.radians(self.heading())
        north = _FIELD_NORTH_UT
        return north * _math.cos(angle), north * _math.sin(angle), -_FIELD_DOWN_UT

    def heading(self):
        return _condition("heading") % 360

    def chip_id(self):
        return 0x33

    def cal_reset(self):
        pass

    def cal_status(self):
        return {"valid": True, "offset_x": 0.0, "offset_y": 0.0}


class _CapSense:
    def buttons(self):
        return bool(_condition("touch0")), bool(_condition("touch1"))

    def slider(self):
        return round(_condition("slider"))

    def read(self):
        first, second = self.buttons()
        return {"btn0": first, "btn1": second, "slider": self.slider()}


class _Pot:
    def percent(self):
        return _condition("pot")

    def read(self):
        return round(self.percent() / 100 * _POT_FULL_SCALE)

    def voltage(self):
        return self.percent() / 100 * _POT_VOLTS


class _BackgroundTask:
    """On a kit it feeds the display core's own pages. Here only its settings exist."""

    def __init__(self):
        self.running, self.rate_ms, self.mask = True, 100, (1 << len(_NAMES)) - 1
        self._pushes = self._counted_ms = 0

    def push_count(self):
        periods = _time.ticks_diff(_time.ticks_ms(), self._counted_ms) // self.rate_ms
        self._counted_ms += periods * self.rate_ms
        self._pushes += periods if self.running else 0
        return self._pushes

    def run(self, running):
        self.push_count()
        self.running = running

    def pause(self):
        if self.running:
            self.run(False)


bmi270, dps368, sht40, bmm350 = _Bmi270(), _Dps368(), _Sht40(), _Bmm350()
capsense, pot = _CapSense(), _Pot()
_background = _BackgroundTask()


def init():
    print("sensors: all sensors initialized OK")
    return True


def scan():
    return list(_I2C_ADDRESSES)


def read_all():
    magnetic = bmm350.magnetic() + (bmm350.heading(),)
    return {
        "bmi270": dict(zip(("ax", "ay", "az", "gx", "gy", "gz"), bmi270.motion())),
        "dps368": {"pressure": dps368.pressure(), "temperature": dps368.temperature()},
        "sht40": {"temperature": sht40.temperature(), "humidity": sht40.humidity()},
        "bmm350": dict(zip(("mx", "my", "mz", "heading"), magnetic)),
        "capsense": capsense.read(),
        "pot": pot.percent(),
    }


def radar():
    seen = radar_range()
    energy = 10 ** (seen["peak_db"] / 10) if seen["target"] else 0.0
    return {"initialized": True, "presence": seen["target"], "energy": energy}


def radar_range():
    metres = _condition("distance")  # 0 is an empty room.
    # An echo's power falls with the fourth power of the distance.
    peak_db = _RADAR_DB_AT_1_M - 40 * _math.log10(metres) if metres else 0.0
    target = peak_db >= _radar_threshold_db
    return {
        "distance_m": metres if target else 0.0,
        "peak_db": peak_db,
        "resolution_m": _RADAR_BIN_METRES,
        "target": target,
        "seq": _time.ticks_ms() // _RADAR_FRAME_MS,
    }


def radar_config(threshold_db):
    """0 relearns the background, which never changes here."""
    global _radar_threshold_db
    if _check.number(threshold_db) != 0:
        if not 0.1 <= threshold_db <= 60:
            raise ValueError("threshold 0.1..60.0 dB (0=recal)")
        _radar_threshold_db = threshold_db


def auto(*arguments):
    """auto() starts the task, auto(on) starts or stops it, and auto(name, on) masks a sensor."""
    if len(arguments) < 2:
        _background.run(all(arguments))
        return None if arguments else True
    name, wanted = arguments
    if name not in _NAMES:
        raise ValueError("unknown sensor name")
    bit = 1 << _NAMES.index(name)
    _background.mask = _background.mask | bit if wanted else _background.mask & ~bit
    return None


def auto_rate(ms):
    _background.push_count()
    _background.rate_ms = _check.clamp(_check.integer(ms), 20, 5000)


def auto_status():
    return {
        "running": _background.running,
        "rate_ms": _background.rate_ms,
        "push_count": _background.push_count(),
        "mask": _background.mask,
    }


def push():
    return True


def live_push(interval_ms=200):
    interval_ms = _check.clamp(_check.integer(interval_ms), 50, 5000)
    print("sensors: live push started (%d ms interval, Ctrl+C to stop)" % interval_ms)
    while push():
        _time.sleep_ms(interval_ms)


def bmm350_diag():
    """The steps of the chip's bring-up, none of which can fail here."""
    steps = ("step", "init", "att", "s_init", "s_en", "pres", "wr_st", "wr_ev", "rd_st", "rd_ev")
    report = dict.fromkeys(steps, 0)
    report.update(forced=False, id=bmm350.chip_id())
    return report


def bmm350_debug():
    print("bmm350: %.1f %.1f %.1f uT" % bmm350.magnetic())
