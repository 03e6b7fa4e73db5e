"""The client side of the devices: ordering, waiting, reaping and supervising. It knows no tensors."""
