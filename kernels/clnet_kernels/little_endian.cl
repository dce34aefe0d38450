// For kernels that read a number as its bytes or halves, the lowest first. OpenCL leaves their order to the device.
#ifndef __ENDIAN_LITTLE__
#error "These kernels need a little-endian device."
#endif
