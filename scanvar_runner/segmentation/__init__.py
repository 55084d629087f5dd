"""Classical segmenters, networks and the ways of training them."""
