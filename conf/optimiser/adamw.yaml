# The learning rate is the budget's.
_target_: torch.optim.AdamW
weight_decay: 0.01
