"""Pictures, modelled pixel by pixel."""
