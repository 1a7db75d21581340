"""The fixed-function units. `decoder` picks one, whose plan checks a command, costs it and has its effect."""
