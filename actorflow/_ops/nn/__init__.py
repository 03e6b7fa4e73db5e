"""Neural-network and image ops. Channels come last, and filters have TensorFlow's layout."""
