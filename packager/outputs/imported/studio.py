"""A DEEPCRAFT Studio export: `model.c`, with `model.h` beside it."""

import codecs
import re
from pathlib import Path

from packager.base.errors import InputError
from packager.base.rendering import render
from packager.engine.contract import ENTRY_POINTS, MAX_PERIOD_MS, WEIGHTS_SECTION, entry_prefix_of
from packager.native.c_source import DIRECTIVE, defined_globals, live_code, macros
from packager.outputs.imported.export import Export, read_bounded

_COUNT_MACRO = "DATA_OUT_COUNT"
_CONSOLE_HEADER = "cy_retarget_io.h"  # The SDK leaves it out: the other core owns the UART.
_NUMBER = r"\d{1,9}(?:\.\d{0,20})?(?:[eE][-+]?\d{1,2})?"
_INCLUDE = re.compile(r'(?m)^[ \t]*+#[ \t]*+include[ \t]*+["<]([^">\n]*+)[">]')
_INCLUDE_OR_WORD = re.compile(_INCLUDE.pattern + r"|\b[A-Za-z_]\w*+")
_FLOAT_ARGUMENT = r"\s*+\(\s*+(?:const\s++)?float\b[^(),]*+\)"
# What each line of the top comment counts, and the macro that gives it a section.
_MEMORIES = {
    "Readonly": "CY_ML_MODEL_MEM",
    "State": "CY_ML_ARENA_MEM",
    "Buffers": "CY_ML_WORKING_MEM",
}
_OTHER_DATA_TYPES = ("COMPONENT_ML_FLOAT32", "COMPONENT_ML_INT16x8")
_EXPORT_AGAIN = "Export the model again from DEEPCRAFT Studio, for PSoC Edge, with the Queue API."


class StudioExport(Export):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.data = read_bounded(path)
        self.name = path.stem.removeprefix("model_") or path.stem
        self._source = _as_text(self.data)
        self._header_name, self._header = self._find_header()
        defined = macros(self._source) | macros(self._header)
        self._prefix = next(m for m in defined if m.endswith(_COUNT_MACRO))[: -len(_COUNT_MACRO)]
        self._globals = defined_globals(self._source) | defined_globals(self._header)
        code = live_code(self._source, keep_strings=True)
        self._check_api(code)

        self._rate = _frequency(code, "data_in")
        self._read_header(defined, self._prefix)
        self.sensor = self.likely_sensor if self._rate else None
        if verdicts := _frequency(code, "data_out"):
            self.period_ms = min(max(round(1000 / verdicts), 1), MAX_PERIOD_MS)

        sizes = dict(re.findall(rf"\b({'|'.join(_MEMORIES)})\s++(\d{{1,10}}) bytes", self._source))
        self.flash_bytes = min(int(sizes.get("Readonly", 0)), 2**32 - 1)
        self.weights_bytes = sum(int(n) for kind, n in sizes.items() if _MEMORIES[kind] in code)

    def entry_prefix(self, name: str) -> str:
        return entry_prefix_of(name)

    def renamed(self, name: str) -> dict[str, bytes]:
        header = f"{name}_studio.h"
        prefix = self.entry_prefix(name)

        def replacement(found: re.Match[str]) -> str:
            word, included = found[0], found[1]
            if included == _CONSOLE_HEADER:
                return "#include <stdio.h>"
            if included is not None:
                return f'#include "{header}"' if included == self._header_name else word
            if word.startswith(self._prefix) or word in self._globals:
                return prefix + word.removeprefix(self._prefix)
            return word

        def rewrite(text: str) -> bytes:
            return _INCLUDE_OR_WORD.sub(replacement, text).encode("latin-1")

        preamble = render(
            "packager.outputs.imported",
            "studio_preamble.c.j2",
            section=WEIGHTS_SECTION,
            memories=_MEMORIES.values(),
            data_type=self._data_type(),
        )
        files = {f"{name}_studio.c": preamble.encode() + rewrite(self._source)}
        return files | ({header: rewrite(self._header)} if self._header else {})

    def _find_header(self) -> tuple[str | None, str]:
        """The name under which the source includes it, and its text. People rename the pair."""
        for included in dict.fromkeys(_INCLUDE.findall(self._source)[:100]):
            names = [included] if re.fullmatch(r"[^/\\\0]{1,60}\.h", included) else []
            names += [f"{self.path.stem}.h"] if included == "model.h" else []
            for header in filter(Path.is_file, map(self.path.with_name, reversed(names))):
                if _describes_model(text := _as_text(read_bounded(header))):
                    return included, text
        if _describes_model(self._source):
            return None, ""
        raise InputError(
            f"{self.path} is not a DEEPCRAFT Studio export, or its header is missing: nothing "
            f"that it includes from its own folder defines IMAI_{_COUNT_MACRO}",
            "Keep the export's .h file beside its .c file.",
        )

    def _check_api(self, code: str) -> None:
        if missing := [e for e in ENTRY_POINTS if self._prefix + e not in self._globals]:
            raise InputError(
                f"{self.path} has another API, or is cut short: it does not define "
                + ", ".join(self._prefix + entry for entry in missing),
                _EXPORT_AGAIN,
            )
        if re.search(rf"\bvoid\s++{self._prefix}init\b", code):  # The engine would read noise.
            raise InputError(
                f"{self.path} has another API: {self._prefix}init returns nothing", _EXPORT_AGAIN
            )
        for function in (f"{self._prefix}enqueue", f"{self._prefix}dequeue"):
            if not re.search(rf"\bint\s++{function}{_FLOAT_ARGUMENT}\s*+\{{", code):
                raise InputError(
                    f"{self.path} has another API: {function} does not take one array of floats",
                    _EXPORT_AGAIN,
                )

    def _data_type(self) -> str | None:
        """The middleware's component that the export insists on, unless the firmware has it."""
        directives = DIRECTIVE.finditer(live_code(self._source))
        tested = (directive[2].strip() for directive in directives if directive[1] == "ifndef")
        return next((macro for macro in tested if macro in _OTHER_DATA_TYPES), None)


def _as_text(data: bytes) -> str:
    return data.removeprefix(codecs.BOM_UTF8).decode("latin-1").replace("\r\n", "\n")


def _describes_model(text: str) -> bool:
    return any(re.fullmatch(rf"[A-Za-z]\w*{_COUNT_MACRO}", name, re.ASCII) for name in macros(text))


def _frequency(code: str, parameter: str) -> float | None:
    """From the reflection table, where it is `frequency: 50` or `.frequency = 50`."""
    start = code.find(f'"{parameter}"')
    found = re.compile(rf"\bfrequency\s*+[:=]\s*+({_NUMBER})?").search(code, max(start, 0))
    return float(found[1]) or None if start >= 0 and found and found[1] else None
