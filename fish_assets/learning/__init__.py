"""What all models share: the device, the training loop, metrics and model cards."""
