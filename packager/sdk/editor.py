"""One pack's edits to the user's own files, made in memory, and how each is undone.

Files are held as Latin-1, which gives back any encoding byte for byte.
"""

import re

from packager.base.errors import InputError
from packager.sdk import makefile
from packager.sdk.records import Block, Edits
from packager.sdk.tree import ENGINE_SOURCE, MAKEFILE, Tree

ENTRY_MARK = "/* bento-pack */"


class Editor:
    """Edits of an earlier install that are made again keep their place; `finish` undoes the rest.

    So an update never reorders the registry, and a removal is an install that makes no edit.
    """

    def __init__(self, tree: Tree, name: str, earlier: Edits | None = None) -> None:
        self.tree = tree
        self.name = name
        self.texts: dict[str, str] = {}
        self._earlier = earlier or Edits()
        self._blocks: dict[str, Block] = {}
        self._listed_model: str | None = None
        self._registry_entry: str | None = None
        for block in self._earlier.blocks:
            self._empty_block(block)

    def text(self, path: str) -> str:
        if path not in self.texts:
            data = self.tree.read(path)
            if data is None:
                raise InputError(f"{self.tree.root / path} is missing", "Restore it from the SDK.")
            self.texts[path] = data.decode("latin-1")
        return self.texts[path]

    def put_block(self, path: str, lines: list[str], start: int, end: int | None = None) -> None:
        """Puts `lines` at the line that begins at `start`, in place of all up to `end`."""
        text = self.text(path)
        replaced = text[start : end or start]
        text = text[:start] + text[end or start :]
        if found := self._find_block(path, text):
            start = found.start("body")
            # The lines are there without a record if a killed install could not be undone.
            added = [] if _essence(found["body"]) == _essence("".join(lines)) else lines
        else:
            indent = lines[0].removesuffix(lines[0].lstrip())
            begin, finish = (indent + self._marker(path, word) for word in ("begin", "end"))
            added = [begin, *lines, finish]
        insertion = "".join(line.encode().decode("latin-1") + _line_end(text) for line in added)
        self.texts[path] = text[:start] + insertion + text[start:]
        self._blocks[path] = Block(path=path, lines=tuple(lines), replaced=replaced)

    def list_model(self, model: str) -> None:
        """Makes sure that AI_MODELS has `model`."""
        missing = model not in makefile.ai_models(self.text(MAKEFILE))
        if missing:
            self.texts[MAKEFILE] = makefile.with_model(self.text(MAKEFILE), model)
        if missing or model == self._earlier.listed_model:
            self._listed_model = model

    def add_registry_entry(self, macro: str, closing_brace: int, present: bool) -> None:
        """Makes sure that s_models[], which ends at `closing_brace`, has `macro`."""
        if not present:
            text = self.text(ENGINE_SOURCE)
            line = text.rfind("\n", 0, closing_brace) + 1
            if text[line:closing_brace].strip():
                at, entry = closing_brace, f" {macro} {ENTRY_MARK}"
            else:
                at, entry = line, f"    {macro} {ENTRY_MARK}{_line_end(text)}"
            self.texts[ENGINE_SOURCE] = text[:at] + entry + text[at:]
        if not present or macro == self._earlier.registry_entry:
            self._registry_entry = macro

    def finish(self) -> Edits:
        for block in self._earlier.blocks:
            if block.path not in self._blocks and block.path in self.texts:
                text = self.texts[block.path]
                if found := self._find_block(block.path, text):
                    self.texts[block.path] = (
                        text[: found.start()] + found["body"] + text[found.end() :]
                    )
        if (model := self._earlier.listed_model) and model != self._listed_model:
            self.texts[MAKEFILE] = makefile.without_model(self.text(MAKEFILE), model)
        macro = self._earlier.registry_entry
        if macro and macro != self._registry_entry and self.tree.read(ENGINE_SOURCE):
            entry = rf"\b{re.escape(macro)}[ \t]*{re.escape(ENTRY_MARK)}"
            self.texts[ENGINE_SOURCE] = re.sub(
                rf"(?m)^[ \t]*{entry}[ \t]*\r?\n| ?{entry}", "", self.text(ENGINE_SOURCE)
            )
        return Edits(
            blocks=tuple(self._blocks.values()),
            listed_model=self._listed_model,
            registry_entry=self._registry_entry,
        )

    def _empty_block(self, block: Block) -> None:
        """Takes our lines out from between the markers, and leaves any that the user put there."""
        if self.tree.read(block.path) is None:
            return
        text = self.text(block.path)
        found = self._find_block(block.path, text)
        if not found:
            return
        ours = [_essence(line.encode().decode("latin-1")) for line in block.lines]
        theirs = []
        if _essence(found["body"]) != "".join(ours):
            for line in re.findall(r".*\n", found["body"]):
                if _essence(line) in ours:
                    ours.remove(_essence(line))
                else:
                    theirs.append(line)
        if any(map(_essence, theirs)) and any(ours):
            line_number = text.count("\n", 0, found.start()) + 1
            raise InputError(
                f"the lines that bento-pack wrote for {self.name} at {block.path}:{line_number} "
                "were edited",
                "Keep what you need of them elsewhere, delete all between the begin and end "
                "comments, and try again.",
            )
        body = block.replaced + "".join(theirs)
        self.texts[block.path] = text[: found.start("body")] + body + text[found.end("body") :]

    def _marker(self, path: str, word: str) -> str:
        words = f"bento-pack: {word} {self.name}"
        return f"# {words}" if path == MAKEFILE else f"/* {words} */"

    def _find_block(self, path: str, text: str) -> re.Match[str] | None:
        begin, end = (
            rf"^[ \t]*{re.escape(self._marker(path, word))}[ \t]*\r?\n" for word in ("begin", "end")
        )
        return re.search(f"{begin}(?P<body>.*?){end}", text, re.MULTILINE | re.DOTALL)


def after_blocks(text: str, position: int) -> int:
    """Skips the blocks of other packs that start at `position`, so that theirs stay first."""
    block = r"[ \t]*/\* bento-pack: begin (\w+) \*/.*?/\* bento-pack: end \1 \*/[ \t]*\r?\n"
    while found := re.compile(block, re.DOTALL).match(text, position):
        position = found.end()
    return position


def _line_end(text: str) -> str:
    return "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"


def _essence(code: str) -> str:
    """What is left to compare when a formatter has been at it, or it was commented out."""
    return re.sub(r"[\s\\]", "", code, flags=re.ASCII).removeprefix("//")
