"""Labelled images on disk, as training and evaluation both read them."""
