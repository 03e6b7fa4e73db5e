"""Eager execution: sessions, their devices, and tensors that are handles on values there."""
