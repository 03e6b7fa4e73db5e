"""The lowerings, a module for each family. The registry imports every module here on first use."""
