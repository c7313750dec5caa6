"""The Python interface: making a model, and calling one."""
