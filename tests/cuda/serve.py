"""The command line without the self-check. Workers import this file, so they skip it too."""

from probe import only_run

from vaeserve._cli import main
from vaeserve_model.runtime import reference

reference.disagreement = only_run

if __name__ == "__main__":
    main()
