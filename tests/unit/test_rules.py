import re

import numpy as np
import pytest

import packager
from helia_aot.compiler import CompileOptions, compile_model, load_model
from helia_aot.errors import CompileError
from packager import InputError
from packager.card.rules_file import read_rules
from packager.native import toolchain
from packager.native.build import building
from tests.support.batch import Case, check, random_runs, run_module
from tests.support.cli import EXAMPLES, bento_pack
from tests.support.int8_layers import Stack
from tests.support.model_builder import GraphBuilder
from tests.support.packs import replay

FALL = EXAMPLES / "fall.tflite"
MIXED = """
operators:
  - {id: [1, 4], kernel: portable}
  - {type: CONV_2D, section: .text.fast}
memory:
  banks: {near: {section: .bss.near}, far: {section: .rodata.far}}
  tensors:
    - {kind: activation, id: 1, bank: near}
    - {kind: constant, type: CONV_2D, bank: far}
"""


def stack():
    """Nodes 0 to 2 are convolutions, and the middle one is the widest. 3 and 4 are dense."""
    layers = Stack(GraphBuilder(), np.random.default_rng(1), (1, 8, 8, 4))
    layers.conv(4, (1, 1)).conv(32, (3, 3)).conv(4, (1, 1), stride=(2, 2))
    return layers.dense(16, 64).dense(16).build()


@pytest.fixture
def write(tmp_path):
    def write(text):
        (tmp_path / "rules.yaml").write_bytes(text.encode())
        return tmp_path / "rules.yaml"

    return write


@pytest.fixture
def compiled(write):
    def compiled(text, model=None):
        options = CompileOptions("t", rules=read_rules(write(text)))
        return compile_model(model or load_model(stack()), options)

    return compiled


def portable_ids(module):
    routines = module.routines.items()
    return {node.id for node, used in routines if not any(routine.assembly for routine in used)}


@pytest.mark.parametrize(
    ("rules", "portable"),
    [
        ("{kernel: portable}", "01234"),
        ("{type: CONV_2D, kernel: auto}, {kernel: portable}", "34"),
        ("{id: 1, kernel: auto}, {type: CONV_2D, kernel: portable}", "02"),
        ("{id: 1, type: CONV_2D, kernel: portable}, {id: 1, kernel: auto}", "1"),
        ("{id: [1, 3], kernel: portable}, {id: 3, kernel: auto}", "1"),
        ("{type: FULLY_CONNECTED, kernel: portable}, {id: 3, section: .fast}", "34"),
        ("{type: SOFTMAX, kernel: portable}", ""),
    ],
)
def test_the_more_specific_rule_wins_and_then_the_later(compiled, rules, portable):
    assert portable_ids(compiled(f"operators: [{rules}]")) == set(portable)


def test_a_tensor_goes_to_the_bank_of_the_most_specific_rule(compiled):
    module = compiled("""
memory:
  banks: {a: {}, b: {}, c: {}}
  tensors:
    - {id: 4, bank: c}
    - {kind: constant, bank: b}
    - {bank: a}
""")
    assert {region.name for region in module.plan.regions} == {"arena_a", "arena_c"}
    readers = {p.bank.name: {c.reader.id for c in p.constants.values()} for p in module.pools}
    assert readers == {"b": set("0123"), "c": {"4"}}
    assert sum(use.size for use in module.banks) == module.ram_bytes + module.weights_bytes


@pytest.mark.parametrize("target", ["host", pytest.param("cortex-m55", marks=pytest.mark.qemu)])
def test_rules_change_no_result(compiled, target):
    runs = random_runs(load_model(stack()).main, np.random.default_rng(0))
    plain = check([Case(stack(), runs)], target)
    model = load_model(stack())
    model.entries = {"m0": model.main}
    got = run_module(compiled(MIXED, model), [runs], target)
    np.testing.assert_array_equal(got, run_module(plain, [runs], target))


@pytest.mark.arm_gcc
@pytest.mark.parametrize("compiler", [toolchain.arm_gcc, toolchain.zig])
def test_the_linker_finds_code_and_tensors_in_their_sections(compiled, compiler):
    module = compiled(re.sub(r"\.(text|bss|rodata)", "", MIXED))
    with building(module.files, compiler("cortex-m55"), ["-Werror"]) as build:
        image = build.link_alone(["t_model_run"])
    sections = {symbol.name: symbol.section.name for symbol in image.symbols if symbol.section}
    for node, routines in module.routines.items():
        linked = {sections[routine.name] for routine in routines if routine.name in sections}
        assert linked == {".fast" if node.id in "012" else ".text"}
    sizes = {section.name: section.size for section in image.sections}
    assert all(sizes[use.bank.section] == use.size for use in module.banks)


@pytest.mark.parametrize(("kind", "peak"), [("activation", "1"), ("constant", "1")])
def test_a_budget_holds_to_the_byte(compiled, kind, peak):
    def with_budget(budget):
        bank, rule = f"b: {{budget: {budget}}}", f"{{kind: {kind}, bank: b}}"
        return compiled(f"memory: {{banks: {{{bank}}}, tensors: [{rule}]}}")

    plain = compiled("")
    needed = plain.ram_bytes if kind == "activation" else plain.weights_bytes
    assert with_budget(needed).banks[0].size == needed
    with pytest.raises(CompileError, match=rf"needs {needed:,} .* peak is at node {peak} \(CONV"):
        with_budget(needed - 1)


@pytest.mark.parametrize("command", ["compile", "pack", "inspect", "profile", "add-model"])
def test_every_command_stops_at_a_budget_and_writes_nothing(tmp_path, write, command):
    rules = write("memory: {banks: {ram: {budget: 99}}, tensors: [{kind: activation, bank: ram}]}")
    more = {"compile": ["-o", "out"], "pack": ["-o", "out"], "add-model": ["--port", "virtual"]}
    refused = bento_pack(command, FALL, "--config", rules, *more.get(command, []), cwd=tmp_path)
    assert refused.returncode == 2 and "its budget is 99. The peak is at node" in refused.stderr
    assert re.search(r"at node \d+ \((CONV_2D|QUANTIZE|MAX_POOL_2D)\)", refused.stderr)
    assert [*tmp_path.iterdir()] == [rules]


@pytest.mark.qemu
def test_a_pack_follows_the_example_rules():
    plain, ruled = packager.pack(FALL), packager.pack(FALL, config=EXAMPLES / "fall_rules.yaml")
    frames = np.random.default_rng(0).normal(size=(130, 6))
    np.testing.assert_equal(replay(ruled, frames, "cortex-m55"), replay(plain, frames))
    assert ruled.weights_bytes < plain.weights_bytes  # Its buffers have left .ml_weights.


def test_a_file_as_people_save_it(write):
    clean = read_rules(write(MIXED.replace("{section: .bss", "{budget: 4096, section: .bss")))
    saved = MIXED.replace("{section: .bss", "{Budget: 4 KiB, section: .bss")
    for usual, other in [("CONV_2D", "conv_2d"), ("[1, 4]", "'1, 4'"), ("k: far", "k: FAR")]:
        saved = saved.replace(usual, other)
    saved = saved.replace("portable", "Portable").replace("\n", "\r\n\r\n")
    assert read_rules(write(f"\ufeff# กฎ\r\n{saved}")) == clean


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("operator: []", "did you mean operators"),
        ("operators: [{kernal: portable}]", r"operators\.0\.kernal' is not a key"),
        ("operators: [{kernel: fast}]", "'auto' or 'portable'"),
        ("operators: [{id: 1}]", "sets neither"),
        ("operators: [{id: [], kernel: auto}]", "at least 1 item"),
        ("operators: [{section: 'a b'}]", "section's name"),
        ("operators: [{type: CONV2D, kernel: auto}]", "Did you mean CONV_2D"),
        ("operators: [{id: 9, kernel: auto}]", "no layer has the id '9'"),
        ("operators: [{id: 3, type: CONV_2D, kernel: auto}]", "3 is FULLY_CONNECTED, not CONV"),
        ("memory: {tensors: [{bank: a}]}", "there is no bank 'a'"),
        ("memory: {banks: {a: {budget: 1}}}", "no rule sends anything"),
        ("memory: {banks: {a b: {}}, tensors: [{bank: a b}]}", "cannot name a bank"),
        ("memory: {banks: {a: {budget: 1.5}}, tensors: [{bank: a}]}", "whole number of bytes"),
        ("- kernel: portable", "not a file of compiler rules"),
    ],
)
def test_mistakes_are_named(compiled, text, reason):
    with pytest.raises((InputError, CompileError), match=reason):
        compiled(text)
