"""The feature families of the Image Biomarker Standardisation Initiative."""
