# The learning rate is the budget's.
_target_: torch.optim.Adam
weight_decay: 0.0
