"""Developer commands: the kernel compiler and the GPU gate."""
