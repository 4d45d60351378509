"""The int8 recurrent layers, with Helium's matrix product."""

from helia_aot.targets.helium.linear.lane_sums import LaneSums
from helia_aot.targets.portable.recurrent import lstm, svdf


class Step(LaneSums, lstm.Step):
    pass


class Int8Svdf(LaneSums, svdf.Int8Svdf):
    pass
