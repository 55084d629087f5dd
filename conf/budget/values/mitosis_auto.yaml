# A defaults list cannot depend on `cohort`, so each value is looked up in the file of that name.
name: ${default_budget:${cohort}}
width: ${preset:width}
depth: ${preset:depth}
heads: ${preset:heads}
batch_size: ${preset:batch_size}
epochs: ${preset:epochs}
pretrain_epochs: ${preset:pretrain_epochs}
learning_rate: ${preset:learning_rate}
weight_decay: ${preset:weight_decay}
