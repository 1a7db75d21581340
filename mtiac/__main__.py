"""`python -m mtiac` is the `mtiac` command."""

from mtiac.cli import main

if __name__ == "__main__":
    main(prog_name="mtiac")
