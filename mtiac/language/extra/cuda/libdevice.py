"""Another name for `tl.extra.libdevice`."""

from mtiac.language.extra.libdevice import *  # noqa: F403
