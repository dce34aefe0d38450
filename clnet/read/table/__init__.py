"""Tables in text or sheets. A matrix goes through fields, header, columns and body, and any other table
through fields, coded, outline and text_table.

Both kinds share their decoding, separators, quotes and numbers. The separator is a tab, comma, semicolon or
bar, or runs of spaces. A file has one decimal mark, and may have thousands marks. For cells like 1,234, which
read both ways, the reader says what it assumes or asks for ``--decimal``. A table other than the matrix keeps
the mark that its own numbers show.

A matrix's layout is judged from its first rows, 200 at most, and every later row is checked against it. The
corner of its header may be empty or absent, or start with #. Names stay text, so NA and 007 are genes. A
sample with a few bad cells is an error, and not an annotation. In other tables, R's and pandas' row numbers
are names only if no other column fits.
"""
