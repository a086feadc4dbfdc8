"""Settings files: our own, and the settings inside tables and models."""
