"""What pip calls to build the wheel: maturin, once the third-party notices are written."""

import os

from maturin import build_sdist, build_wheel  # type: ignore[import-untyped]
from notices import write_notices

__all__ = ["build_sdist", "build_wheel"]

os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"
write_notices()
