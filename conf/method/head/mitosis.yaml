# For crops: a logistic regression on the features of the cell at the centre.
_target_: scanvar_runner.mitosis.methods.EncoderClassifier
crop_px: 64
input_px: 168  # crops are enlarged to this, so that a cell covers several of the encoder's patches
focus_px: 6  # the SD of the central window that the head reads, in the crop's own pixels
depths: [0.5, 1.0]  # the layers to read, as shares of the encoder's depth
