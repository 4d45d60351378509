"""The hop of a model whose card gives none."""

from packager.frontends.base import FrontEnd

USUAL_PERIOD_S = 0.2  # Between verdicts.


def usual_hop(front_end: FrontEnd) -> int:
    """In the front end's columns."""
    columns = round(USUAL_PERIOD_S * front_end.columns_per_second)
    return min(max(columns, 1), front_end.geometry.window)
