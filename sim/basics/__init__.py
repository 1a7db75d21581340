"""What all parts of the chip are built from: the clock, and a few containers in the subset."""
