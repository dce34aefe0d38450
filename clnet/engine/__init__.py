"""OpenCL devices, programs, memory and launches. Nothing here touches a driver on import.

Start at ``core``. ``discovery`` finds the devices, after ``drivers`` has tried each driver in a child
process. ``arguments`` checks a call against its kernel's types, and ``launcher`` cuts it into launches.
``tuner`` finds the settings that ``tuning`` keeps, and that every ``Engine`` reads as it opens.

The process may be a caller's own program, which must be left as it was. ``handlers`` puts back the signal
handlers that a driver's compiler takes, ``binding`` sets variables only while pyopencl loads, and ``forking``
keeps a fork from calling the drivers.
"""
