"""Just enough reading of C to find things in other people's files. Offsets are never moved."""

import codecs
import re
from collections.abc import Iterator

STRING = r'"(?:\\.|[^"\\\n])*+"'

# Each form may be left open, so that no input makes the search go back over what it has read.
_COMMENT_OR_LITERAL = re.compile(
    r"/\*.*?(?:\*/|\Z)|//(?:\\\r?\n|[^\r\n])*+|" + STRING + r"?|'(?:\\.|[^'\\\n])*+'?", re.DOTALL
)
_POINTER_NAME = re.compile(r"\(\s*+\*\s*+(\w++)\s*+\)\s*+\(")
DIRECTIVE = re.compile(r"^[ \t]*+#[ \t]*+(\w*+)((?:\\\r?\n|[^\r\n])*+)", re.MULTILINE)


def live_code(text: str, keep_strings: bool = False) -> str:
    """`text` with spaces for its comments, its `#if 0` parts and the insides of its literals."""

    def blank(found: re.Match[str]) -> str:
        if found[0][0] == "/":
            return " " * len(found[0])
        return found[0] if keep_strings else '"'.ljust(len(found[0]) - 1) + '"'[: len(found[0]) - 1]

    code = _COMMENT_OR_LITERAL.sub(blank, text)
    pieces, position = [], 0
    for start, end in _switched_off(code):
        pieces += [code[position:start], " " * (end - start)]
        position = end
    return "".join(pieces) + code[position:]


def function_body(code: str, name: str) -> int | None:
    """The offset just inside the brace that opens the definition of `name`, in live code."""
    found = re.search(rf"\b{re.escape(name)}\s*+\([^()]*+\)\s*+\{{", code)
    return found.end() if found else None


def defines_strongly(code: str, name: str) -> bool:
    """A definition is taken for weak if it says so, as an attribute or in a macro's name."""
    if not (body := function_body(code, name)):
        return False
    start = max(code.rfind(mark, 0, body) for mark in ";}") + 1
    declaration = DIRECTIVE.sub("", code[start:body]).replace(name, "")
    return "weak" not in declaration.lower()


def closing_brace(code: str, inside: int) -> int | None:
    depth = 1
    for brace in re.compile(r"[{}]").finditer(code, inside):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.start()
    return None


def string_values(code: str) -> tuple[str, ...]:
    """The string literals in code that was read as Latin-1. Raises ValueError at a bad one."""
    literals = re.findall(f"{STRING}?", code)
    if not all(re.fullmatch(STRING, literal) for literal in literals):
        raise ValueError("a string is never closed")
    return tuple(_unescape(literal[1:-1]) for literal in literals)


def _unescape(literal: str) -> str:
    def byte_string(found: re.Match[str]) -> str:
        escape = found[1]
        if escape[0] in "uU" and len(escape) > 1:
            return chr(int(escape[1:], 16)).encode().decode("latin-1")
        known = escape[0] in "01234567abfnrtvx"
        return codecs.decode(found[0], "unicode_escape") if known else escape

    escapes = r"\\([0-3][0-7]{2}|[0-7]{1,2}|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00[0-9a-fA-F]{6}|.)"
    return re.sub(escapes, byte_string, literal).encode("latin-1").decode()


def _switched_off(code: str) -> Iterator[tuple[int, int]]:
    start = depth = 0
    for directive in DIRECTIVE.finditer(code):
        word = directive[1]
        if not depth:
            if word == "if" and directive[2].strip() == "0":
                start, depth = directive.end(), 1
        elif word.startswith("if"):
            depth += 1
        elif word == "endif" or (depth == 1 and word in ("else", "elif")):
            depth -= 1
            if not depth:
                yield start, directive.start() - 1


def macros(text: str) -> dict[str, str]:
    """The text of each macro that is defined without parameters."""
    defines = (d[2] for d in DIRECTIVE.finditer(live_code(text, True)) if d[1] == "define")
    found = (re.match(r"\s*+(\w++)(?!\()(.*)", define, re.DOTALL) for define in defines)
    return {macro[1]: macro[2].strip() for macro in found if macro}


def defined_globals(text: str) -> set[str]:
    """The functions and variables that a source defines without `static`."""
    code = DIRECTIVE.sub("", live_code(text))
    names = set()
    for outline in _outlines(re.sub(r'\bextern\s*+"\s*+"\s*+\{?', "", code)):
        outline = re.sub(r"\b__attribute__\s*+\(\)|\[\]", " ", outline)
        words = set(re.findall(r"\w+", outline))
        if words & {"static", "typedef"}:
            continue
        if function := re.search(r"\b(\w++)\s*+\(\)\s*+\{\}\Z", outline):
            names.add(function[1])
        elif "extern" not in words:
            declarators = (part.partition("=")[0] for part in outline.split(","))
            names.update(v[1] for d in declarators if (v := re.search(r"\b(\w++)\s*+\Z", d)))
    return names


def _outlines(code: str) -> Iterator[str]:
    """Each declaration at file scope, with its brackets emptied: `int f(){}`, `int x[] = {}`."""
    depth = position = 0
    pieces: list[str] = []
    is_function = False
    for mark in re.finditer(r"[(){}\[\];]", code):
        if not depth:
            pieces.append(code[position : mark.start()])
            is_function = mark[0] == "{" and pieces[-2:-1] == ["()"] and not pieces[-1].strip()
        position = mark.end()
        if mark[0] in "({[":
            # The name of a pointer to a function stands inside brackets.
            if not depth and (pointer := _POINTER_NAME.match(code, mark.start())):
                pieces.append(f" {pointer[1]} =")
            depth += 1
        elif mark[0] != ";" and depth:
            depth -= 1
            if not depth:
                pieces.append({")": "()", "}": "{}", "]": "[]"}[mark[0]])
        if not depth and (mark[0] == ";" or is_function):
            yield "".join(pieces)
            pieces = []
