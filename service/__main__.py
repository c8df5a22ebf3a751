"""`python -m sortline.service` is the `sortline` command."""

import gc

from .cli import main

gc.set_threshold(100_000)  # imports make little garbage, and looking for it takes a fifth of a restart
main()
