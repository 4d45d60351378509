import pytest

from packager.boards.virtual.dialect import lacking_on_kit


@pytest.mark.parametrize(
    ("source", "feature"),
    [
        ('x = 1\nprint(f"{x}")\nprint(f"{x}")', "f-strings"),
        ("import math as m\nm.log10(2)", "math.log10"),
        ("import os\nfrom math import pi, tanh", "math.tanh"),
        ("from math import *\nx = inf", "math.inf"),
        ("import os\nimport socket", "socket"),
        ("import os\nfrom machine import PDM_PCM, Timer", "machine.Timer"),
        ('x = ""\nx.splitlines()', "str.splitlines"),
        ("x = iter([])\nnext(x, 0)", "next(iterator, default)"),
        ("x = 1\ninput()", "input()"),
        ("class V:\n  def __neg__(self): pass", "__neg__"),
        ('x = bytearray(4)\nx[:2] = b"ab"', "assignment to a slice of bytearray"),
        ("x = collections.deque((), 4)\nfor y in x: pass", "iterating or indexing of a deque"),
    ],
)
def test_a_feature_is_named_once_with_its_first_line(source, feature):
    assert lacking_on_kit(source) == {feature: 2}


@pytest.mark.parametrize(
    "source",
    [
        '# f"{x}" and math.log10\nx = "math.log10 %d" % 1',
        "import math\nlog10 = lambda x: math.log(x) / math.log(10)\nlog10(2)",
        "class A:\n  def center(self): pass\nA().center()",
        "x = [1, 2]\nx[:1] = [3]",
        "this is not Python",
    ],
)
def test_what_only_resembles_one_is_not(source):
    assert lacking_on_kit(source) == {}
