# Binary cross-entropy. The values are the weights of the two terms.
cross_entropy: 1.0
dice: 0.0
