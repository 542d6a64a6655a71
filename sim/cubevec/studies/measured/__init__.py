"""Simulations beside measured times: predict, validate and calibrate."""
