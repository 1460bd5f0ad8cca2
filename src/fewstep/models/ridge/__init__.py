"""A model of continuous dynamics, by ridge regression on features placed among the data."""
