"""Reports of predict, validate and calibrate."""
