"""What ``clnet check`` does: it compares each algorithm on a device with NumPy, in a child process.

``worker`` runs each plugin's cases on NumPy and on the device. ``supervisor`` follows that child, and
replaces it after a crash or a hang, so that the check goes on with the next algorithm. On spare cores,
``ahead`` compiles the later algorithms' kernels meanwhile.

Steps that a run leaves to the host for a small matrix go to the device too. The output ends with the number
of clnet's kernels that were launched, and the names of the others. With all algorithms, those are the ones
meant for another kind of device.
"""
