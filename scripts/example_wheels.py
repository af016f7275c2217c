"""Writes the two releases that the example with variants installs."""

import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))

from tests.support.wheels import write_wheel  # noqa: E402

PROD = "import math\n\ndef prod(sizes):\n    return math.prod(sizes)\n"
write_wheel(ROOT / "recipes/versions/wheels", "sizekit", "1.0", f"{PROD}\nproduct = prod\n")
write_wheel(ROOT / "recipes/versions/wheels", "sizekit", "2.0", PROD)
