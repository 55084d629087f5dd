_target_: scanvar_runner.mitosis.external.ExternalClassifier
crop_px: ???  # the side of the crop that it is shown, in the images' own pixels
input_px: null  # the side that crops are resized to; null leaves them as they are
output: ???  # logits or probabilities
classes: ???  # their names, in the order of its outputs. A single output is that of the second
