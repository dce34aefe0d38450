"""One module for each format. A reader returns a ``Draft``; a writer takes a ``Matrix`` and a path."""
