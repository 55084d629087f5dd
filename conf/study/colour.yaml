# How much of a model is colour? Each probed experiment brings its unprobed twin.
name: colour

by_task:
  segmentation:
    greyscale: {probe: greyscale}
    density: {probe: density}
    hue: {probe: hue}
    blur: {probe: blur}
    jpeg: {probe: jpeg}
    reinhard: {normalisation: reinhard}  # the direct test of whether normalising mends the gap
  tiles:
    greyscale: {probe: greyscale}
    blur: {probe: blur}
    reinhard: {normalisation: reinhard}
  mitosis:
    vit8: {method: vit8, probe: greyscale}
    vit8-nojitter: {method: vit8_nojitter, probe: greyscale}
    vit16: {method: vit16, probe: greyscale}
    vit16-ssl: {method: vit16_ssl, probe: greyscale}
    # The two experiments that the note leaves open.
    vit8-pooled: {method: vit8, regime: pooled, probe: greyscale}
    vit8-strongjitter: {method: vit8_strongjitter, probe: greyscale}
