"""What side inputs mean: gene lists, annotations, networks, gene sets and signatures."""
