# The learning rate is the budget's.
_target_: torch.optim.SGD
weight_decay: 0.0
momentum: 0.9
nesterov: false
