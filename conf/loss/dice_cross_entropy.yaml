# The sum of both losses. The values are the weights of the two terms.
cross_entropy: 1.0
dice: 1.0
