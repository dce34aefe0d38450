"""What every layer uses: errors, messages and their wording, threads, the machine, files and the cache.

Several modules let clnet share a process with a caller's own program. ``libraries`` sets variables only while
a library loads, ``locks`` has threads take turns to import and to draw, ``blas`` counts the threads that need
BLAS limited, and ``temporary`` removes PoCL's folder even after a kill.
"""
