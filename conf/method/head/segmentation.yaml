_target_: scanvar_runner.segmentation.encoder.settings.EncoderSegmenter
depths: [0.25, 0.5, 0.75, 1.0]  # the layers that the head sees, as shares of the encoder's depth
views: 4  # turned and recoloured copies of a scan whose features are averaged; 1 is quickest
