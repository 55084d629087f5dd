# One minus the soft Dice of each image. The values are the weights of the two terms.
cross_entropy: 0.0
dice: 1.0
