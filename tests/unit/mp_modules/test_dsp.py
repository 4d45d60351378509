"""`dsp` against SciPy, NumPy and published tables."""

import numpy as np
import pytest
from scipy import signal
from scipy.spatial.transform import Rotation

SAMPLES = np.random.default_rng(0).normal(3, 2, 70).round(3)


def test_filters(run):
    ran = run(f"""
        import dsp
        for made in (dsp.EMA(alpha=0.3), dsp.LPF(cutoff=4, fs=50), dsp.HPF(), dsp.SMA(window=99),
                     dsp.Median(window=4), dsp.Kalman1D(q=0, r=1)):
            assert made.value() == 0
            made.update(99)
            made.reset()
            show(*[made.update(sample) for sample in {SAMPLES.tolist()}])
        assert raised(dsp.EMA, 0.3).startswith("TypeError")
    """)
    ema, low, high, mean, median, kalman = ran.shown
    first, moved = SAMPLES[0], SAMPLES - SAMPLES[0]
    for found, alpha in (ema, 0.3), (low, 0.02 / (0.02 + 1 / (8 * np.pi))):
        assert found == pytest.approx(first + signal.lfilter([alpha], [1, alpha - 1], moved))
    alpha = 1 / (1 + 0.01 * np.pi)
    assert high == pytest.approx(signal.lfilter([alpha, -alpha], [1, -alpha], moved))
    ends = range(1, len(SAMPLES) + 1)
    assert mean == pytest.approx([SAMPLES[:end][-64:].mean() for end in ends])
    assert median[4:] == pytest.approx(signal.medfilt(SAMPLES, 5)[2:-2])
    # With no process noise, and a first variance that equals the sensor's, it is the mean so far.
    assert kalman == pytest.approx([SAMPLES[:end].mean() for end in ends])


def test_spectra(run):
    ran = run(f"""
        import array, dsp
        samples = {SAMPLES.tolist()}
        show(*dsp.fft_mag(samples))
        show(*dsp.fft_mag(tuple(samples), n=16, window=False, demean=False))
        counts = array.array("h", [100, 0, -100, 0] * 128)
        spectrum = dsp.fft_mag(counts)
        show(len(spectrum), spectrum[128], dsp.s16(bytes(counts)[:12], 2))
        show(*[raised(dsp.fft_mag, samples, n)[:10] for n in (4, 24, 128)])
    """)
    tapered, plain, of_buffer, refusals = ran.shown
    centred = SAMPLES[:64] - SAMPLES[:64].mean()
    expected = np.abs(np.fft.rfft(centred * signal.get_window("hann", 64)))[:32] * 4 / 64
    assert tapered == pytest.approx([expected[0] / 2, *expected[1:]])
    assert plain == pytest.approx(
        [SAMPLES[:16].mean(), *np.abs(np.fft.rfft(SAMPLES[:16]))[1:8] / 8]
    )
    assert of_buffer == [256, pytest.approx(100), [100, -100, 100]]
    assert refusals == ["ValueError"] * 3


def test_motion_and_weather(run):
    up = Rotation.from_euler("xyz", [30, -20, 0], degrees=True).inv().apply([0, 0, 9.8]).tolist()
    ran = run(f"""
        import dsp, time
        settling, turning, walker = dsp.Madgwick(beta=0.05, fs=50), dsp.Madgwick(), dsp.Pedometer()
        for _ in range(1000):
            settled = settling.update(*({up} + [0, 0, 0]))
        for _ in range(100):
            turned = turning.update(0, 0, 1, 0, 0, 1)
        show(*(dsp.tilt(*{up}) + settled[:2] + turned))
        steps = []
        for load in 2, 1.3, 2, 1, 2, 1, 2:  # It is not rearmed, then it is; then it is too soon.
            steps.append(walker.update(0, 0, load)[0])
            time.sleep_ms(100)
        show(*steps)
        show(dsp.compass(0, -5, 1), dsp.altitude(898.75), dsp.altitude(0), dsp.dew_point(30, 70),
             dsp.heat_index(32.2, 70))
        show(*map(dsp.comfort_zone, (17, 28, 22, 22, 22, 26), (90, 9, 29, 71, 50, 50)))
    """)
    angles, steps, weather, zones = ran.shown
    assert angles == pytest.approx([30, -20, 30, -20, 0, 0, np.degrees(1)], abs=0.2)
    assert steps == [1, 1, 1, 1, 2, 2, 2]
    # The standard atmosphere at 1000 m; a psychrometric table; and the NWS's 106 F for 90 F at 70%.
    assert weather == pytest.approx([270, 1000, 0, 23.9, 41.1], abs=0.3)
    assert zones == ["cold", "hot", "dry", "humid", "comfortable", "acceptable"]
