"""Running an executable on the simulator, and who gets to watch it or hear of it."""
