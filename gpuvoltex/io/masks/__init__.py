"""Reading masks of every kind, and laying them onto their image."""
