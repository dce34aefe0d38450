"""What ``clnet check`` does: it compares each algorithm on a device with NumPy, in a child process."""
