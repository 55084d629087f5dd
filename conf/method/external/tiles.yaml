_target_: scanvar_runner.tiles.methods.ExternalTileModel
output: ???  # logits, probabilities, classes (their numbers) or features
classes: null  # their names, in the model's order
margin_px: null  # pixels that a segmenter's map leaves out on each side
