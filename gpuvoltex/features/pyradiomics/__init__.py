"""The feature classes of pyradiomics, made of IBSI's."""
