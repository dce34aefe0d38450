"""What side inputs mean: gene lists, annotations, networks, gene sets and signatures.

``clnet.read.table`` reads each as a table of text, and a module here only gives its columns a meaning. Start
at ``kinds``.
"""
