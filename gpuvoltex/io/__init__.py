"""Files and manifests in, maps out. Each format's library is imported when first needed."""
