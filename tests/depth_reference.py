"""What transformers 5.27 computes in fp32 for the model of tests/reference.py, with hooks inside its layers.

`scores` has each token's log probability. `passage` follows the last position: the final token's rank and
probability through the final norm and head after each layer, and the distance and angle between the residual
stream's states around each half of each layer. `word` has cosines from the input on.
"""

import json
from pathlib import Path

DEPTH = json.loads((Path(__file__).parent / "data" / "smollm2-135m-layers.json").read_text(encoding="utf-8"))
