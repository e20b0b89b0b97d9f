"""``python -m xsparse`` is the ``xsparse`` command."""

from .cli import main

raise SystemExit(main())
