"""What a VAE is: its schema, its bundle and its operations. Only `nn` imports torch."""

import os

# onnxruntime reads this when it is imported; its API switch comes too late.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
