"""Data in memory -> trained VAE -> checked bundle, and its report."""

import os

# On CUDA, torch would send some matrix products to Triton, which needs a C compiler to run.
os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")
