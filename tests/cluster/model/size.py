"""How long the long runs are. `make soak` makes them longer still."""

import os

WRITES = int(os.environ.get("FIELDGUARD_MODEL_WRITES", "1500"))
SEED = os.environ.get("FIELDGUARD_MODEL_SEED", "1")
SEQUENCES = int(os.environ.get("FIELDGUARD_MODEL_SEQUENCES", "1000"))
