import random
import subprocess

import pytest

from packager.base.errors import InputError
from packager.card.model_file import is_compiled_code, read_tflite
from tests.support.cli import MODELS
from tests.support.exports import studio_export

MODEL = (MODELS / "imu_course_int8.tflite").read_bytes()


def items(spell="0x{:02x}".format, content=MODEL):
    lines = (", ".join(map(spell, content[at : at + 12])) for at in range(0, len(content), 12))
    return ",\n  ".join(lines)


XXD = f"unsigned char m[] = {{\n  {items()}\n}};\nunsigned int m_len = {len(MODEL)};\n"
WRITTEN = {
    "xxd": XXD,
    "alignas": f"#define alignas _Alignas\nalignas(16) const unsigned char m[] = {{{items()},}};",
    "PROGMEM": f"#define PROGMEM\nconst unsigned char m[{len(MODEL)}] PROGMEM =\n{{ {items()} }};",
    "attribute": f"const unsigned char m[] __attribute__((aligned(4))) = {{{items()}}};",
    "decimal": f"const unsigned char m[] = {{{items(str)}}};",
    "upper case": f"const unsigned char m[] = {{{items('0X{:X}U'.format)}}};",
    "octal": f"const unsigned char m[] = {{{items('0{:o}'.format)}}};",
    "signed": f"const signed char m[] = {{{items(lambda b: str((b + 128) % 256 - 128))}}};",
    "casts": f"const char m[] = {{{items('(char) 0x{:x}'.format)}}};",
    "comments": XXD.replace(",\n", ", /* 0x00, } */ // 1, 2 \n"),
    "a macro": f"#define BYTES {{ {items()} }}".replace("\n", " \\\n") + "\nchar m[] = BYTES;",
    "other arrays": f'char *n[] = {{"{{", "b"}}; char a[] = {{1, 2}};\n{XXD}int z[] = {{0}};',
    "an old model": f"#if 0\n{XXD.replace('0xff', '0x00')}#endif\n/* {XXD} */\n{XXD}",
}


@pytest.mark.parametrize("text", WRITTEN.values(), ids=WRITTEN)
def test_an_array_holds_what_a_c_compiler_finds_in_it(tmp_path, text):
    source = tmp_path / "model.c"
    source.write_text(text)
    assert read_tflite(source) == MODEL and not is_compiled_code(source)
    subprocess.run(["cc", "-w", "-c", source, "-o", tmp_path / "model.o"], check=True)
    assert MODEL in (tmp_path / "model.o").read_bytes()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp874"])
def test_a_header_saved_on_windows(tmp_path, encoding):
    (tmp_path / "MODEL.H").write_text(f"// โมเดล\n{XXD}", encoding, newline="\r\n")
    assert read_tflite(tmp_path / "MODEL.H") == MODEL


def test_a_header_that_only_declares_it_and_a_bare_list_to_include(tmp_path):
    (tmp_path / "m.h").write_text("extern const unsigned char m[];")
    (tmp_path / "m.cpp").write_text(XXD)
    (tmp_path / "bare.inc").write_text(items())
    assert read_tflite(tmp_path / "m.h") == read_tflite(tmp_path / "bare.inc") == MODEL


def test_a_studio_export_is_not_an_array(tmp_path):
    source = studio_export(tmp_path)
    assert is_compiled_code(source)
    source.write_text(source.read_text() + XXD)
    assert is_compiled_code(source)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("int main(void) { return 0; }", "holds no array"),
        (XXD[:2000], "cut short"),
        (XXD.replace("0xff,", "...,", 1), r"'\.\.\.', which is no byte"),
        (XXD.replace("0xff,", "0x1ff,", 1), "'0x1ff', which is no byte"),
        (XXD.replace("0xff,", "", 1), f"has {len(MODEL) - 1:,} bytes, but the file says"),
        (XXD + XXD.replace("m[", "other[").replace("0xff", "0"), "2 models: m, other"),
    ],
    ids=range(6),
)
def test_a_refusal_names_the_cause(tmp_path, text, message):
    (tmp_path / "model.cc").write_text(text)
    with pytest.raises(InputError, match=message):
        read_tflite(tmp_path / "model.cc")


def test_a_damaged_source_is_read_or_refused(tmp_path):
    chance, outcomes = random.Random(1), set()
    short = f"const char m[] = {{{items(content=MODEL[:40])}}};\nint m_len = 40;"
    for number in range(300):
        text = [*short]
        for _ in range(chance.randint(1, 4)):
            text[chance.randrange(len(text))] = chance.choice([*"{}[],;'\"\\#-(\0ก9 ", "/*", ""])
        (source := tmp_path / f"{number}.h").write_text("".join(text), "utf-8")
        try:
            outcomes.add(read_tflite(source)[4:8])
        except InputError:
            outcomes.add("refused")
    assert outcomes == {b"TFL3", "refused"}
