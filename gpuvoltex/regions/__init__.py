"""From a volume to the samples that descriptors see."""
