"""`python -m pymoo_stop` is the command `pymoo-stop`."""

from pymoo_stop.cli import main

if __name__ == "__main__":
    main()
