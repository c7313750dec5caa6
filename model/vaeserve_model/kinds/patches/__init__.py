"""Pictures that are judged patch by patch, through the features of a pretrained network."""
