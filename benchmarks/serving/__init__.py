"""Benchmarks of the service, for Linux. Run each as `python -m benchmarks.serving.NAME`."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # the servers that they start inherit it
