"""`python -m gatesim`."""

from gatesim.cli import main

if __name__ == "__main__":
    main()
