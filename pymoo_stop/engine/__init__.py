"""Many runs at once on compiled kernels: the optimizers of the two papers."""
