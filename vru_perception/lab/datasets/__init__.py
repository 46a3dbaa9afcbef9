"""Labelled images and recorded paths, as training and evaluation both read them."""
