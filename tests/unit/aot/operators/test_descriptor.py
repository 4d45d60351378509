import pytest

from helia_aot.aot.operators import CTX, Descriptor

PAIR = Descriptor("pair", low="int16_t", high="int16_t", shift="int32_t")
LAYER = Descriptor(
    "layer",
    input="const int8_t *: Where it reads.",
    flag="uint8_t",
    ctx=CTX,
    pairs=PAIR.field(shape=(2, 3)),
    count="uint32_t",
)


def test_fields_lie_where_a_32_bit_c_compiler_puts_them():
    assert LAYER.offsets == {"input": 0, "flag": 4, "ctx": 8, "pairs": 12, "count": 60}
    assert LAYER.at("pairs.1.2.shift", "count") == "LAYER_PAIRS + 24 + 16 + PAIR_SHIFT"


@pytest.mark.parametrize(
    "registers", [{"r1": "input", "r2": "ctx"}, {"r2": "input", "r1": "flag"}, {"r1": "flag"}]
)
def test_a_load_that_would_fetch_other_fields_is_refused(registers):
    with pytest.raises(ValueError, match="layer"):
        LAYER.fields(**registers)


def test_an_array_of_structs_is_built_and_loaded_by_name():
    pair = Descriptor("pair", first="int32_t", second="int32_t")
    assert pair.table([{"second": 2, "first": 1}], ends_in_zero=True).tolist() == [1, 2, 0]
    assert pair.record(r1="first", r2="second").startswith("{r1, r2}")
    with pytest.raises(ValueError, match="all of pair"):
        pair.record(r1="first")
