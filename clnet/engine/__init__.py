"""OpenCL devices, programs, memory and launches. Nothing here touches a driver on import."""
