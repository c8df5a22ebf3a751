"""`python -m sortline.service` is the `sortline` command."""

from .cli import main

main()
