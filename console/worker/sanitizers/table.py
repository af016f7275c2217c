"""Every sanitizer."""

from __future__ import annotations

from ...model.vocabulary import Sanitizer
from .compiled_in import Asan, Ubsan
from .compute_sanitizer import ComputeSanitizer
from .tool import Tool
from .valgrind import Valgrind

TOOLS: dict[Sanitizer, Tool] = {
    Sanitizer.COMPUTE_SANITIZER: ComputeSanitizer(),
    Sanitizer.ASAN: Asan(),
    Sanitizer.UBSAN: Ubsan(),
    Sanitizer.VALGRIND: Valgrind(),
}
