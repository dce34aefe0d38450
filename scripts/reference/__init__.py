"""The pages that ``make_reference.py`` writes. Each module yields its blocks of Markdown."""
