# A defaults list cannot depend on `cohort`, so each value is looked up in the file of that name.
name: ${default_budget:${cohort},${oc.select:method.name,""}}
width: ${preset:width}
input_px: ${preset:input_px}
patches: ${preset:patches}
batch_size: ${preset:batch_size}
epochs: ${preset:epochs}
learning_rate: ${preset:learning_rate}
patience: ${preset:patience}
plateau_factor: ${preset:plateau_factor}
finetune_epochs: ${preset:finetune_epochs}
finetune_learning_rate: ${preset:finetune_learning_rate}
