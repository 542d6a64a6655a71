"""`python -m cubevec`."""

from cubevec.cli.app import main

if __name__ == "__main__":
    main()
