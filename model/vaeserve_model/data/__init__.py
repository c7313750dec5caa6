"""What a model's rows are, and how users' cells and pictures become them."""
