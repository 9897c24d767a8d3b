"""Lets `python -m moorage` do what the `moorage` command does."""

import sys

from moorage.cli.main import main

sys.exit(main())
