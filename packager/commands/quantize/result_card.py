"""The card of a quantised model: all that was settled for the float one."""

import yaml

from packager.base.flatbuffer import Flatbuffer
from packager.base.output_folder import digest
from packager.card.draft import Draft
from packager.card.files import norm_files_of
from packager.card.label_files import read_labels
from packager.card.schema import CARD_VERSION
from packager.recipe.normalisation import read_npz
from packager.recipe.recipe import Recipe

_HEADING = "# Written by bento-pack quantize, which replaces it unless it is edited. "
_DIGEST_LETTERS = 8
_SETTLED_BY_THE_FILE = {"version", "input_shape", "normal_data"}
_FOLLOW_THE_MODEL = {"name", "title", "hop", "period_ms"}  # Kept only if the user chose them.


def card_for(draft: Draft, recipe: Recipe | None, output_index: int, int8: bytes) -> bytes | None:
    """It has the values of any labels file or .npz, since those follow the float model."""
    chosen = draft.saved.given.keys() | draft.flags.given.keys()
    left_out = _SETTLED_BY_THE_FILE | (_FOLLOW_THE_MODEL - chosen)
    left_out |= {*filter(draft.is_guess, draft.origins)}
    values = draft.card.model_dump(
        mode="json", exclude=left_out, exclude_unset=True, exclude_none=True
    )
    graph = Flatbuffer.read(int8).graph
    output = graph.tensors[graph.outputs[output_index]]
    files = {key: draft.locate(key, file) for key, file in draft.card.named_files.items()}
    if "norm" not in values and (beside := norm_files_of(draft.model)):
        files["norm"] = beside[0]
    if "norm" in files:
        values["norm"] = read_npz(files["norm"]).model_dump(mode="json", exclude_none=True)
    if "labels" in files:
        values["labels"] = read_labels(files["labels"], max(output.shape[-1], 2))
    if "output" in values:  # The file has no signatures, so the tensor's name serves.
        values["output"] = output.name.decode()
    if recipe and (detector := recipe.detector):
        values |= {"anomaly_threshold": detector.threshold, "anomaly_error": detector.error}
    if not values:
        return None
    text = yaml.safe_dump(
        {"version": CARD_VERSION, **values},
        allow_unicode=True,
        sort_keys=False,
        default_flow_style=None,
    ).encode()
    return _heading(text) + b"\n" + text


def is_unedited_card(content: bytes) -> bool:
    heading, _, text = content.partition(b"\n")
    return heading.strip() == _heading(text)


def _heading(text: bytes) -> bytes:
    return (_HEADING + digest(text)[:_DIGEST_LETTERS]).encode()
