"""What the Lightning loops share. `checkpoints` and `folder` import without Lightning."""
