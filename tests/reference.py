"""What transformers computes for SmolLM2-135M-Instruct in fp32. tests/data/README.md says how it was made."""

import json
from pathlib import Path

REFERENCE = json.loads((Path(__file__).parent / "data" / "smollm2-135m.json").read_text(encoding="utf-8"))
