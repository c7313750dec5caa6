"""What every request goes through, whatever its route."""
