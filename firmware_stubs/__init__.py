"""A stand-in for the kit's closed CM55 firmware, in a tree shaped like the SDK's.

proj_cm55/          what the SDK leaves open, and packs are installed into
lib/edge_ai/        the engine: the registry, and the order in which a model is called
lib/cm55_core/      the link to the other core; a copy of the tree gets its start-up code here too
lib/ml_middleware/  what Studio exports and Ready Models call to run their networks
"""

from pathlib import Path

STUBS = Path(__file__).parent
