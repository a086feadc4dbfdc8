"""The feature families of the Image Biomarker Standardisation Initiative, in 3-D."""
