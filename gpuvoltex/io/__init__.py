"""Reading files and manifests. Each format's library is imported when first needed."""
