"""Devices on other machines: the credential, TLS, and the remote form of a link."""
