"""The mathematics, written once over the primitives of a backend."""
