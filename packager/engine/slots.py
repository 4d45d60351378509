"""The six rows that every firmware has. Their titles, sensors and labels cannot change."""

from dataclasses import dataclass

from packager.engine.contract import Row, Sensor


@dataclass(frozen=True)
class Slot:
    name: str
    entry_prefix: str
    title: str
    sensor: Sensor
    labels: tuple[str, ...]
    vendor_weights: int  # What the vendor's model takes of `.ml_weights`, where that is known.

    @property
    def ships_empty(self) -> bool:
        return self.entry_prefix.startswith("IMAI_")

    def fits(self, row: Row) -> bool:
        """The negative class may have any name. Under another's name, a verdict would mislead."""
        theirs, ours = ([label.casefold() for label in r.labels[1:]] for r in (row, self))
        return row.sensor == self.sensor and theirs == ours


_IMU, _RADAR, _MIC = Sensor
_NONE = "unlabelled"
_SLOTS = (
    Slot("motion", "AIM_MOTION_", "Motion Detection", _IMU, ("idle", "circle", "shaking"), 51_376),
    Slot("audio", "AIM_AUDIO_", "Baby Cry Detection", _MIC, (_NONE, "baby_cry"), 149_000),
    Slot("radar", "AIM_RADAR_", "Push Detection", _RADAR, (_NONE, "Circle", "Push"), 96_876),
    Slot("cough", "IMAI_COUGH_", "Cough Detection", _MIC, (_NONE, "cough"), 117_000),
    Slot("alarm", "IMAI_ALARM_", "Alarm Detection", _MIC, (_NONE, "alarm"), 74_000),
    Slot("siren", "IMAI_SIREN_", "Siren Detection", _MIC, (_NONE, "sirens"), 136_000),
)
SLOTS = {slot.name: slot for slot in _SLOTS}
