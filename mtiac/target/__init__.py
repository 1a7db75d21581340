"""What the compiler and the simulator agree on: machine parameters, commands and launch metadata."""
