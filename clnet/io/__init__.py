"""Result tables, result folders and checkpoints."""
