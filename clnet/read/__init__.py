"""Opening a file and reading it: the one reader of text and sheets, the formats, cleaning, converting."""
