"""What every training shares: the hardware, the loop and its checkpoints, augmentation."""
