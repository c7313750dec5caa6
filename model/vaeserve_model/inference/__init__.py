"""What can be asked of a running model, and how each answer is estimated."""
