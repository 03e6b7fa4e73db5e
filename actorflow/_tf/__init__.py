"""TensorFlow's op types, as lowerings onto the namespace, and its file format."""
