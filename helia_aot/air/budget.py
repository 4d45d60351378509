"""What RAM and flash are worth to one layer, in cycles."""

from dataclasses import dataclass

_OVERALL_WEIGHT = 4  # How much dearer a byte is once a plain runtime would need less.
RELU_ZEROS, POOLED_ZEROS = 0.5, 0.3  # Of a ReLU's results, and of a max pool of those.


@dataclass(frozen=True)
class Budget:
    """What a layer may spend on speed."""

    free_scratch: int = 1024  # Bytes of scratch that do not raise the model's peak.
    # Bytes of scratch and of output written ahead of the input, together. Above this, the model
    # needs more RAM than under a runtime that runs nothing in place.
    free_overall: int = 2**30
    headroom: int = 0  # Bytes by which its tensors are smaller than those of the largest layer.
    gain_per_scratch_byte: float = 1e-4  # The share of its cycles that a further byte must save.
    cycles_per_flash_byte: float = 0.5  # What a byte of flash must save.
    most_unrolled: int = 128  # Dot products in a loop that does all of a tile's channels.
    compact: bool = False  # Its loops are not overlapped, which halves the code.
    zeros: float = 0  # The share of its input that is expected to be 0, which a kernel may skip.
    is_minor: bool = False  # It takes too little of the time to be worth a longer, faster kernel.

    @property
    def sparse_input(self) -> bool:
        return self.zeros >= RELU_ZEROS

    def price(self, cycles: float, flash: float, scratch: int, lead: int = 0) -> float:
        overall = _OVERALL_WEIGHT * (scratch + lead - self.free_overall)
        excess = max(0, scratch - self.free_scratch, overall)
        ram = excess * self.gain_per_scratch_byte
        return cycles * (1 + ram) + flash * self.cycles_per_flash_byte
