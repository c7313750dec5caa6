"""`python -m vaeserve`, which is also what torchrun starts."""

from vaeserve._cli import main

if __name__ == "__main__":
    main()
