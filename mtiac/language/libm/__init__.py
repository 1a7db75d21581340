"""The functions behind `tl.math` and libdevice, written in the language itself: the cores have no C library."""
