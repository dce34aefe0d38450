"""``python -m clnet``."""

from clnet.cli import main

main()
