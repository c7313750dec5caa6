"""How pictures become a model of their pixels."""
