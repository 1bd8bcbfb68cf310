"""Where the shipped msg/, srv/ and config/ folders are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
# Installs copy the folders into the package; a checkout has them beside it.
SHARE = _PACKAGE / "share" if (_PACKAGE / "share").is_dir() else _PACKAGE.resolve().parent
DDS_PROFILE = SHARE / "config" / "fastdds.xml"
