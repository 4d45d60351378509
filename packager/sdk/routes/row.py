"""For a tree with the engine's source: AI_MODELS, a row in `s_models[]`, and the model's file."""

import re
from contextlib import suppress

from packager.base.errors import InputError
from packager.engine.contract import ENTRY_POINTS, Pack
from packager.native.c_source import (
    DIRECTIVE,
    STRING,
    closing_brace,
    function_body,
    live_code,
    string_values,
)
from packager.outputs.aim.registration import row_text
from packager.sdk.editor import Editor
from packager.sdk.routes.placement import Placement, model_paths, pack_folder
from packager.sdk.tree import ENGINE_SOURCE, MODELS

_REGISTRY = re.compile(r"^[^\n;{}#]*\bs_models\s*\[[^\]]*\]\s*=\s*\{", re.MULTILINE)


def place(editor: Editor, pack: Pack) -> Placement:
    editor.list_model(pack.name)
    macro = f"{pack.name.upper()}_ROW"
    notes = _define_row(editor, pack, macro)
    code = live_code(editor.text(ENGINE_SOURCE))
    _, start, end = _find_registry(code)
    present = re.search(rf"\b{macro}\b", code[start:end]) is not None
    if not present and code[start:end].rstrip().endswith("}"):
        raise InputError(
            f"the last row of s_models[] in {ENGINE_SOURCE} has no comma after it", "Add one."
        )
    editor.add_registry_entry(macro, end, present)
    return Placement(_files(pack), pack.row, notes)


def enabled_rows(engine: str, listed: list[str]) -> list[str]:
    """The text of each row that `s_models[]` has when AI_MODELS is `listed`."""
    code = live_code(engine)
    _, start, end = _find_registry(code)
    models = re.findall(r"\b(\w+)_ROW\b", code[start:end])
    found = [_find_definition(engine, f"{m}_ROW") for m in models if m.lower() in listed]
    literal = re.finditer(r"\{(?:[^{}]|\{[^{}]*\})*\}", code[start:end])
    found += [slice(start + row.start(), start + row.end()) for row in literal]
    return [engine[place] if place else "" for place in found]


def _define_row(editor: Editor, pack: Pack, macro: str) -> tuple[str, ...]:
    text = editor.text(ENGINE_SOURCE)
    ours = row_text("row.c", pack.name, pack.entry_prefix, pack.row)
    written = _find_definition(text, macro)
    if not written:
        editor.put_block(ENGINE_SOURCE, _lines(ours), _above_registry(text))
        return ()
    if _describes(text[written], pack):
        return ()
    # As it stands, the row would show the wrong labels or read the wrong number of scores.
    switched_on = _lines(ours.partition("\n#else")[0])[1:]
    editor.put_block(ENGINE_SOURCE, switched_on, written.start, written.stop)
    return (f"{macro} described another model. It is rewritten, and `remove` brings it back.",)


def _find_registry(code: str) -> tuple[int, int, int]:
    """Where the declaration starts, and where its entries start and end."""
    found = _REGISTRY.search(code)
    end = closing_brace(code, found.end()) if found else None
    if not found or not end:
        raise InputError(f"{ENGINE_SOURCE} does not define s_models[]", "Try --route register.")
    return found.start(), found.end(), end


def _above_registry(text: str) -> int:
    """The start of the declaration, or of the comment that belongs to it."""
    code = live_code(text)
    position = _find_registry(code)[0]
    while position:
        line = code.rfind("\n", 0, position - 1) + 1
        comment = text[line:position].strip()
        if code[line:position].strip() or not comment or "bento-pack:" in comment:
            break
        position = line
    return position


def _find_definition(text: str, macro: str) -> slice | None:
    """The lines that define `macro` as a row, and not as nothing."""
    for directive in DIRECTIVE.finditer(live_code(text)):
        if directive[1] == "define" and re.match(rf"\s+{macro}\b[\s\\]*[^\s\\]", directive[2]):
            return slice(directive.start(), text.find("\n", directive.end()) + 1 or len(text))
    return None


def _describes(definition: str, pack: Pack) -> bool:
    code = live_code(definition, keep_strings=True)
    labels = rf"\{{(?:{STRING}|[\s\\,])*\}}"
    fields = dict(re.findall(rf"\.(\w+)\s*=[\s\\]*({STRING}|{labels}|\w+)", code))
    with suppress(KeyError, ValueError):
        return (
            string_values(fields["name"]) == (pack.row.title,)
            and string_values(fields["class_labels"]) == pack.row.labels
            and int(fields["class_count"].rstrip("uU")) == len(pack.row.labels)
            and fields["sensor"] == f"AI_SENSOR_{pack.row.sensor.name}"
            and all(fields[entry] == pack.entry_prefix + entry for entry in ENTRY_POINTS)
        )
    return False


def _files(pack: Pack) -> dict[str, bytes]:
    """The source with the entry points becomes model_<name>.c, which AI_MODELS switches."""
    model = f"{MODELS}/model_{pack.name}"
    header = _from_models_folder(pack, f'#include "{pack.name}_pack.h"\n')
    files = {f"{model}.h": header.encode()}
    for path, data in model_paths(pack).items():
        text = data.decode("latin-1")
        if path.endswith(".c") and function_body(text, f"{pack.entry_prefix}init"):
            files[f"{model}.c"] = _from_models_folder(pack, text).encode("latin-1")
        else:
            files[path] = data
    return files


def _from_models_folder(pack: Pack, source: str) -> str:
    """Points the includes of a source in the models' folder at the pack's own folder."""
    folder = pack_folder(pack).removeprefix(f"{MODELS}/")
    return re.sub(
        r'(#[ \t]*include[ \t]*")([^"\n]+)',
        lambda found: f"{found[1]}{folder}/{found[2]}" if found[2] in pack.files else found[0],
        source,
    )


def _lines(text: str) -> list[str]:
    return text.strip("\n").split("\n")
