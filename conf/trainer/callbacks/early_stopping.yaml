early_stopping:
  _target_: pytorch_lightning.callbacks.EarlyStopping
  monitor: validation_loss
  patience: 30  # longer than the budget's, so that a lowered learning rate gets its turn
  min_delta: 0.0
