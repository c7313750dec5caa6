"""The estimators behind the operations, one to a file."""
