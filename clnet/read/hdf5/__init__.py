"""The formats that are HDF5 files. Only this package imports h5py."""
