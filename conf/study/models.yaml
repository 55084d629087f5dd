# For task=tiles: a model of each kind that needs no weights, with and without calibration.
name: models

by_task:
  tiles:
    segmenter: {method: crowding, normalisation: calibrate}
    classifier: {method: cellularity, normalisation: calibrate}
    encoder: {method: layout, normalisation: calibrate}
