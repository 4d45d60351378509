"""The public SDK's route: the pack, and one call from `app_task` that adds its row at boot."""

import re

from packager.base.errors import InputError
from packager.engine.contract import Pack
from packager.native.c_source import function_body, live_code
from packager.sdk.editor import Editor, after_blocks
from packager.sdk.routes.placement import Placement, model_paths, pack_folder
from packager.sdk.tree import MAIN

_UNUSED_ARGUMENT = r"\s*(?:CY_UNUSED_PARAMETER\s*\(\s*\w+\s*\)|\(\s*void\s*\)\s*\w+)\s*;"
_TOP_OF_TASK = re.compile(rf"(?:{_UNUSED_ARGUMENT})?[ \t]*\r?\n")


def place(editor: Editor, pack: Pack) -> Placement:
    register = f"{pack.name}_register"
    call = [f"    extern int {register}(void);", f"    (void){register}();"]
    editor.put_block(MAIN, call, _top_of_app_task(editor.text(MAIN)))
    descriptor = {f"{pack_folder(pack)}/{register}.c": pack.files[f"{register}.c"]}
    return Placement(model_paths(pack) | descriptor, pack.row)


def _top_of_app_task(text: str) -> int:
    """The firmware has no boot hook, and the engine takes a row only from a task."""
    code = live_code(text)
    body = function_body(code, "app_task")
    top = _TOP_OF_TASK.match(code, body) if body else None
    if not top:
        raise InputError(
            f"{MAIN} has no place for the call: "
            + ("app_task's first line holds other code" if body else "it does not define app_task"),
            "The call goes on a line of its own at the top of `static void app_task(void *arg)`.",
        )
    return after_blocks(text, top.end())
