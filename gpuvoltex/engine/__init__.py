"""Running a plan over regions, batch by batch."""
